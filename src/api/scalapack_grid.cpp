#include "api/scalapack_grid.hpp"

#include <numeric>

#include "comm/working_ranks.hpp"
#include "core/errors.hpp"
#include "core/host_memory.hpp"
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
    // One rank only copies its entries or hands them to BLAS, which takes Fortran's alignment.
    const bool aligned = matrix.ranks.size() == 1 || reinterpret_cast<std::uintptr_t>(matrix.values) % alignof(T) == 0;
    if (!rows || !columns || !aligned) return {};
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
    std::optional<LapackLu> lu;
    std::size_t kept_bytes = 0;
    std::string why_on_cpu;
};

/// Copies of a call's operands, on the working ranks.
template <class T>
class ScalapackGrid::Copies {
public:
    /// They have no memory yet.
    Copies(ScalapackGrid& grid, std::vector<const DealtMatrix*> given, std::vector<Layout> layouts)
        : grid_(grid), given_(std::move(given)), layouts_(std::move(layouts)), matrices_(layouts_.size()) {}

    [[nodiscard]] const DistributedView<T>& operator[](int operand) const { return matrices_[operand].view(); }

    // For the working ranks alone:

    [[nodiscard]] Index entries() const {
        Index count = 0;
        for (const Layout& layout : layouts_) {
            const Place place = layout.places()[grid_.worker_->context.ranks().rank()];
            count += layout.rows.count(place.row) * layout.columns.count(place.column);
        }
        return count;
    }

    void allocate(const Context& context) {
        context.ranks().agree([&] {
            stream_ = Stream::make(context.device(), Stream::Kind::main);
            // Linux grants more than it has, and then kills the process that touches it.
            const double needed = static_cast<double>(entries()) * sizeof(T);
            if (context.device().works_in_host_memory() && needed * grid_.workers_on_node_ > 0.8 * free_host_bytes())
                fail("the host has no room for copies of {:.3g} GB", needed / 1e9);
        });
        for (std::size_t i = 0; i < layouts_.size(); ++i) matrices_[i] = DistributedMatrix<T>(context, layouts_[i]);
    }

    // For all ranks:

    void fetch(int operand) { move(MatrixTransfer::Direction::to_workers, operand); }
    void write_back(int operand) { move(MatrixTransfer::Direction::from_workers, operand); }

private:
    void move(MatrixTransfer::Direction direction, int operand) {
        const MatrixView<T> local = matrices_[operand].local();
        if (grid_.ranks_.size() == 1) {
            const MatrixView<T> own = view_in_place<T>(*given_[operand], 0)->local;
            direction == MatrixTransfer::Direction::to_workers ? stream_->upload(local, own)
                                                               : stream_->download(own, local);
            return stream_->device().wait();
        }
        const Layout& layout = layouts_[operand];
        DealtMatrix copy{dealing_of(layout.rows), dealing_of(layout.columns), {}, local.data, local.stride};
        for (const int row : layout.rows.offsets) {
            for (const int column : layout.columns.offsets) copy.ranks.push_back(grid_.workers_[row + column]);
        }
        if (!grid_.transfer_) {
            grid_.transfer_.emplace(grid_.ranks_, grid_.worker_ ? &grid_.worker_->context.device() : nullptr,
                                    MatrixTransfer::Settings{});
        }
        grid_.transfer_->template move<T>(direction, *given_[operand], copy, stream_.get());
    }

    ScalapackGrid& grid_;
    std::vector<const DealtMatrix*> given_;
    std::vector<Layout> layouts_;
    std::vector<DistributedMatrix<T>> matrices_;
    std::unique_ptr<Stream> stream_;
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

void ScalapackGrid::on_copies(const std::function<void()>& work) {
    on_workers([&] { workers_.size() == 1 ? worker_->context.ranks().agree(work) : work(); });
}

void ScalapackGrid::with_gpu(const std::function<void()>& call) {
    if (!worker_) return call();
    Device& device = worker_->context.device();
    const GpuScope scope(gpu_of(device));
    try {
        call();
    } catch (const MachineError& error) {
        try {
            if (error.on_every_rank()) release_spare_memory(device, 0);
        } catch (const MachineError&) {  // the other ranks know only of the first error
        }
        throw;
    }
    release_spare_memory(device, worker_->kept_bytes);
}

template <Scalar T>
bool ScalapackGrid::multiply_in_place(const GemmShape& shape, T alpha, const DealtMatrix& a, const DealtMatrix& b,
                                      T beta, const DealtMatrix& c) {
    const auto own_a = view_in_place<T>(a, ranks_.rank());
    const auto own_b = view_in_place<T>(b, ranks_.rank());
    const auto own_c = view_in_place<T>(c, ranks_.rank());
    if (std::ssize(workers_) < ranks_.size() || !ranks_.all(own_a && own_b && own_c)) return false;
    const GemmTask<T> task{alpha, *own_a, *own_b, beta, *own_c};
    on_workers([&] { worker_->gemm->run(plan_gemm(shape, task.layouts(), block_), task); });
    return true;
}

template <Scalar T>
std::string ScalapackGrid::multiply(const GemmShape& shape, T alpha, const DealtMatrix& a, const DealtMatrix& b, T beta,
                                    const DealtMatrix& c) {
    with_gpu([&] {
        if (multiply_in_place(shape, alpha, a, b, beta, c)) return;
        const GemmPlan plan = plan_gemm(shape, static_cast<int>(workers_.size()), block_);
        Copies<T> copies(*this, {&b, &a, &c},  // indexed by Role
                         {plan.layout(operand_b), plan.layout(operand_a), plan.layout(operand_c)});
        bool fits = false;
        on_copies([&] {
            fits = worker_->gemm->fits(plan, copies.entries(), sizeof(T));
            copies.allocate(fits ? worker_->context : worker_->host);
        });
        copies.fetch(operand_a);
        copies.fetch(operand_b);
        if (beta != T(0)) copies.fetch(operand_c);
        on_copies([&] {
            const GemmTask<T> task{alpha, copies[operand_a], copies[operand_b], beta, copies[operand_c]};
            if (!fits) return void(worker_->gemm->run(plan, task));
            worker_->gemm->resident().run(plan, task);
            worker_->context.device().wait();
        });
        copies.write_back(operand_c);
    });
    return worker_ ? std::exchange(worker_->why_on_cpu, {}) : "";
}

template <Scalar T>
std::vector<LocalIndex> ScalapackGrid::solve(const DealtMatrix& a, const DealtMatrix& b) {
    const Index n = a.rows.length;
    std::vector<LocalIndex> swaps(n);
    with_gpu([&] {
        Index block = 0;
        on_copies([&] { block = worker_->lu->matrix_block(n); });
        ranks_.broadcast(block);
        const GridShape row_of_workers{1, static_cast<int>(workers_.size())};
        const std::vector layouts{Layout::on_grid(n, n, block, row_of_workers),
                                  Layout::on_grid(n, b.columns.length, LapackLu::sides_block, row_of_workers)};
        Copies<T> copies(*this, {&a, &b}, layouts);
        on_copies([&] {
            worker_->lu->require_room(layouts[0], layouts[1], sizeof(T));
            copies.allocate(worker_->context);
        });
        copies.fetch(0);
        copies.fetch(1);
        on_copies([&] { swaps = worker_->lu->solve(copies[0], copies[1]); });
        broadcast_to_idlers(ranks_, swaps.data(), static_cast<int>(n * sizeof(LocalIndex)), false);
        copies.write_back(0);
        copies.write_back(1);
    });
    return swaps;
}

#define INSTANTIATE(T)                                                                                           \
    template std::string ScalapackGrid::multiply(const GemmShape&, T, const DealtMatrix&, const DealtMatrix&, T, \
                                                 const DealtMatrix&);                                            \
    template std::vector<LocalIndex> ScalapackGrid::solve<T>(const DealtMatrix&, const DealtMatrix&);
KRYLITH_FOR_ALL_SCALARS(INSTANTIATE)
#undef INSTANTIATE

}  // namespace krylith
