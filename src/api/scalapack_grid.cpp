#include "api/scalapack_grid.hpp"

#include <numeric>

#include "comm/working_ranks.hpp"
#include "core/errors.hpp"
#include "core/host_memory.hpp"
#include "device/cpu/launch.hpp"
#include "device/spare_memory.hpp"

namespace krylith {
namespace {

/// The range as an Axis whose parts' ranks lie `step` apart, if it starts with a whole block.
std::optional<Axis> axis_of(const Dealing& dealing, int step) {
    if (dealing.parts == 1) return Axis::strided(dealing.length, dealing.block, 1, step);
    const Dealing::Run first = dealing.run_at(0);
    if (first.part == Dealing::all_parts || first.length != std::min(dealing.block, dealing.length)) return {};
    return Axis::strided(dealing.length, dealing.block, dealing.parts, step, first.part);
}

/// The caller's own entries, if our algorithms can work on them where they lie.
template <class T>
std::optional<DistributedView<T>> view_in_place(const DealtMatrix& matrix, int rank) {
    const std::optional<Axis> rows = axis_of(matrix.rows, matrix.columns.parts);
    const std::optional<Axis> columns = axis_of(matrix.columns, 1);
    if (!rows || !columns || reinterpret_cast<std::uintptr_t>(matrix.values) % alignof(T) != 0) return {};
    const Layout layout{*rows, *columns};
    const Place place = layout.places()[rank];
    const MatrixView<T> all{static_cast<T*>(matrix.values), 0, 0, matrix.stride};
    return {{layout, all.part(matrix.rows.count_before(rank / matrix.columns.parts, matrix.rows.first),
                              matrix.columns.count_before(rank % matrix.columns.parts, matrix.columns.first),
                              rows->count(place.row), columns->count(place.column))}};
}

Dealing dealing_of(const Axis& axis) { return {0, axis.length, axis.block, axis.block, 0, axis.parts()}; }

}  // namespace

struct ScalapackGrid::Worker {
    Worker(const Communicator& workers, const Settings& settings)
        : context(workers.handle(), settings.on_cpu ? DeviceChoice::cpu : DeviceChoice::gpu,
                  settings.working_ranks.has_value()),
          host(workers.handle(), DeviceChoice::cpu, false) {
        workers.agree([&] {
            gemm.emplace(context, host, GemmSettings{}, settings.memory_limit,
                         [this](const Product& part, const char* reason) {
                             Stream::make(host.device(), Stream::Kind::main)->multiply(part);
                             why_on_cpu = reason;
                         });
            lu.emplace(context, settings.memory_limit);
            kept_bytes = context.device().total_bytes() / 10;
        });
    }

    Context context;
    Context host;
    std::optional<HostGemm> gemm;
    std::optional<HostLu> lu;
    std::size_t kept_bytes = 0;
    std::string why_on_cpu;
};

/// The operands of a call as the working ranks see them: the caller's own, or copies in host memory.
template <class T>
class ScalapackGrid::Operands {
public:
    Operands(const ScalapackGrid& grid, std::vector<const DealtMatrix*> given)
        : grid_(grid), given_(std::move(given)) {}

    [[nodiscard]] const DistributedView<T>& operator[](int operand) const { return views_[operand]; }

    /// Tells whether all of them can be used where they are.
    bool take_in_place() {
        if (std::ssize(grid_.workers_) < grid_.ranks_.size()) return false;
        for (const DealtMatrix* matrix : given_) {
            if (const auto view = view_in_place<T>(*matrix, grid_.ranks_.rank())) views_.push_back(*view);
        }
        return grid_.ranks_.all(views_.size() == given_.size());
    }

    /// Makes unset copies, in layouts of the working ranks.
    void allocate(const std::vector<Layout>& layouts) {
        const std::vector<int>& workers = grid_.workers_;
        views_.clear();
        Index entries = 0;
        for (const Layout& layout : layouts) {
            const Place place = grid_.worker_ ? layout.places()[grid_.worker_->context.ranks().rank()] : Place{};
            const Index rows = grid_.worker_ ? layout.rows.count(place.row) : 0;
            views_.push_back({layout, MatrixView<T>::packed(nullptr, rows, layout.columns.count(place.column))});
            entries += views_.back().local.size();
        }
        grid_.ranks_.agree([&] { reserve(entries); });
        T* next = memory_.data();
        for (auto& [layout, local] : views_) {
            local.data = std::exchange(next, next + local.size());
            DealtMatrix copy{dealing_of(layout.rows), dealing_of(layout.columns), {}, local.data, local.stride};
            for (const int row : layout.rows.offsets) {
                for (const int column : layout.columns.offsets) copy.ranks.push_back(workers[row + column]);
            }
            copies_.push_back(std::move(copy));
        }
    }

    void fetch(int operand) const {
        if (!copies_.empty()) transfer(grid_.ranks_, *given_[operand], copies_[operand], sizeof(T));
    }

    void write_back(int operand) const {
        if (!copies_.empty()) transfer(grid_.ranks_, copies_[operand], *given_[operand], sizeof(T));
    }

private:
    // Linux grants more than it has, and then kills the process that touches it.
    void reserve(Index entries) {
        if (entries == 0) return;
        const double needed = static_cast<double>(entries) * sizeof(T);
        if (needed * grid_.workers_on_node_ > 0.8 * free_host_bytes())
            fail("the host has no room for copies of {:.3g} GB", needed / 1e9);
        memory_.resize(entries);
        // All threads share the page faults, which MPI would take on one.
        constexpr Index page = 4096 / sizeof(T);
        cpu::Pieces(entries, 512 * page).visit({grid_.worker_->host.device().threads()}, [&](int, Index i, Index end) {
            for (; i < end; i += page) memory_[i] = 0;
        });
    }

    const ScalapackGrid& grid_;
    std::vector<const DealtMatrix*> given_;
    std::vector<DistributedView<T>> views_;
    std::vector<DealtMatrix> copies_;
    HostArray<T> memory_;
};

ScalapackGrid::ScalapackGrid(Communicator ranks, const Settings& settings) : ranks_(std::move(ranks)) {
    const GpuScope unchanged;
    if (!settings.on_cpu) {
        ranks_.agree([] {
            const VisibleGpus gpus = visible_gpus();
            if (gpus.identities.empty()) refuse("a rank has no GPU ({})", gpus.why_none);
        });
    }
    workers_ = working_ranks(ranks_, settings.working_ranks, !settings.on_cpu);
    if (workers_.empty()) {
        workers_.resize(ranks_.size());
        std::iota(workers_.begin(), workers_.end(), 0);
    }
    const bool works = std::ranges::binary_search(workers_, ranks_.rank());
    workers_on_node_ = ranks_.node().sum(works ? 1 : 0);
    const Communicator alike = ranks_.split(works ? 1 : 0, ranks_.rank());
    on_workers([&] {
        worker_ = std::make_unique<Worker>(alike, settings);
        block_ = worker_->gemm->block();
        description_ = fmt::format("{} of {} ranks, each with {}", workers_.size(), ranks_.size(),
                                   worker_->context.device().description());
    });
    ranks_.broadcast(block_);
}

ScalapackGrid::~ScalapackGrid() {
    if (worker_) closing_.emplace(gpu_of(worker_->context.device()));
}

void ScalapackGrid::on_workers(const std::function<void()>& work) {
    const bool works = std::ranges::binary_search(workers_, ranks_.rank());
    std::string error;
    try {
        if (works) work();
    } catch (const InputError& shared) {
        error = shared.what();
    } catch (const MachineError& fault) {
        if (!fault.on_every_rank()) throw;
        error = fault.what();
    }
    bool failed = !error.empty();
    broadcast_to_idlers(ranks_, &failed, sizeof failed, !works);
    if (!failed) return;
    ranks_.broadcast(error);
    throw MachineError(error, true);
}

void ScalapackGrid::on_devices(const std::function<void()>& work) {
    on_workers([&] {
        Device& device = worker_->context.device();
        const GpuScope scope(gpu_of(device));
        work();
        release_spare_memory(device, worker_->kept_bytes);
    });
}

template <Scalar T>
std::string ScalapackGrid::multiply(const GemmShape& shape, T alpha, const DealtMatrix& a, const DealtMatrix& b, T beta,
                                    const DealtMatrix& c) {
    Operands<T> own(*this, {&b, &a, &c});  // indexed by Role
    const bool in_place = own.take_in_place();
    const GemmPlan plan = in_place ? plan_gemm(shape, {own[0].layout, own[1].layout, own[2].layout}, block_)
                                   : plan_gemm(shape, static_cast<int>(workers_.size()), block_);
    if (!in_place) own.allocate({plan.layout(operand_b), plan.layout(operand_a), plan.layout(operand_c)});
    own.fetch(operand_a);
    own.fetch(operand_b);
    if (beta != T(0)) own.fetch(operand_c);
    on_devices([&] {
        worker_->gemm->run(plan, GemmTask<T>{alpha, own[operand_a], own[operand_b], beta, own[operand_c]});
    });
    own.write_back(operand_c);
    return worker_ ? std::exchange(worker_->why_on_cpu, {}) : "";
}

template <Scalar T>
std::vector<LocalIndex> ScalapackGrid::solve(const DealtMatrix& a, const DealtMatrix& b) {
    const Index n = a.rows.length;
    Index block = 0;
    if (worker_) {
        const GpuScope scope(gpu_of(worker_->context.device()));
        block = worker_->lu->matrix_block(n);
    }
    ranks_.broadcast(block);
    const GridShape row_of_workers{1, static_cast<int>(workers_.size())};
    const std::vector layouts{Layout::on_grid(n, n, block, row_of_workers),
                              Layout::on_grid(n, b.columns.length, HostLu::sides_block, row_of_workers)};
    Operands<T> own(*this, {&a, &b});
    if (ranks_.size() > 1 || !own.take_in_place())
        own.allocate(layouts);  // one rank has the same entries in any layout
    own.fetch(0);
    own.fetch(1);
    std::vector<LocalIndex> swaps(n);
    on_devices([&] { swaps = worker_->lu->solve<T>({layouts[0], own[0].local}, {layouts[1], own[1].local}); });
    broadcast_to_idlers(ranks_, swaps.data(), static_cast<int>(n * sizeof(LocalIndex)), false);
    own.write_back(0);
    own.write_back(1);
    return swaps;
}

#define INSTANTIATE(T)                                                                                           \
    template std::string ScalapackGrid::multiply(const GemmShape&, T, const DealtMatrix&, const DealtMatrix&, T, \
                                                 const DealtMatrix&);                                            \
    template std::vector<LocalIndex> ScalapackGrid::solve<T>(const DealtMatrix&, const DealtMatrix&);
KRYLITH_FOR_ALL_SCALARS(INSTANTIATE)
#undef INSTANTIATE

}  // namespace krylith
