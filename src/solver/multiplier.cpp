#include <cctype>
#include <krylith/dense.hpp>
#include <limits>

#include "core/errors.hpp"
#include "linalg/dense/host_gemm.hpp"
#include "solver/settings.hpp"

namespace krylith {
namespace {

/// Our scalar with the layout of the caller's.
template <class T>
struct Inner {
    using Type = T;
};
template <class R>
struct Inner<std::complex<R>> {
    using Type = Complex<R>;
};

Op op_of(char letter, const char* name) {
    const std::size_t place = std::string_view("ntc").find(static_cast<char>(std::tolower(letter)));
    if (place == std::string_view::npos) refuse("{} is '{}', but must be n, t or c", name, letter);
    return static_cast<Op>(place);
}

template <class T>
std::string global_facts(const BlockCyclic<T>& matrix) {
    return fmt::format("{} {} {} {} {} {};", matrix.rows, matrix.columns, matrix.row_block, matrix.column_block,
                       matrix.first_grid_row, matrix.first_grid_column);
}

void require_same(const Communicator& ranks, const std::string& mine, const char* what) {
    std::string first = mine;
    ranks.broadcast(first);
    ranks.agree([&] {
        if (mine != first) refuse("rank {} has {} than rank 0; all ranks must pass the same", ranks.rank(), what);
    });
}

/// Not collective.
template <class S, class T>
DistributedView<S> view_of(const BlockCyclic<T>& matrix, const char* name, ProcessGrid grid, int rank) {
    if (std::min(matrix.rows, matrix.columns) < 0 ||
        std::max(matrix.rows, matrix.columns) > std::numeric_limits<LocalIndex>::max() ||
        std::min(matrix.row_block, matrix.column_block) < 1) {
        refuse("{} is {} x {} in blocks of {} x {}, but sizes lie from 0 to 2^31 - 1, and blocks are not empty", name,
               matrix.rows, matrix.columns, matrix.row_block, matrix.column_block);
    }
    if (std::min(matrix.first_grid_row, matrix.first_grid_column) < 0 || matrix.first_grid_row >= grid.rows ||
        matrix.first_grid_column >= grid.columns) {
        refuse("{} starts at ({}, {}), which is not on the {} x {} grid", name, matrix.first_grid_row,
               matrix.first_grid_column, grid.rows, grid.columns);
    }
    const Layout layout{Axis::strided(matrix.rows, matrix.row_block, grid.rows, grid.column_major ? 1 : grid.columns,
                                      matrix.first_grid_row),
                        Axis::strided(matrix.columns, matrix.column_block, grid.columns,
                                      grid.column_major ? grid.rows : 1, matrix.first_grid_column)};
    const Place place = layout.places()[rank];
    // Nothing writes to A or B.
    const MatrixView<S> local{reinterpret_cast<S*>(const_cast<std::remove_const_t<T>*>(matrix.values)),
                              layout.rows.count(place.row), layout.columns.count(place.column),
                              matrix.leading_dimension};
    if (local.size() == 0) return {layout, local};
    if (local.stride < local.rows) {
        refuse("rank {} has {} rows of {}, but its leading dimension is {}", rank, local.rows, name, local.stride);
    }
    if (local.data == nullptr || reinterpret_cast<std::uintptr_t>(matrix.values) % sizeof(S) != 0) {
        refuse("the blocks of {} on rank {} need an address that is a multiple of {}, and not null", name, rank,
               sizeof(S));
    }
    return {layout, local};
}

}  // namespace

struct Multiplier::State {
    State(MPI_Comm communicator, ProcessGrid arrangement, const Settings& settings)
        : grid(arrangement),
          context(communicator, settings.device, settings.share_gpu),
          host(communicator, DeviceChoice::cpu, false),
          gemm(context, host, {}) {}

    ProcessGrid grid;
    Context context;
    Context host;
    HostGemm gemm;
};

Multiplier::Multiplier(MPI_Comm communicator, ProcessGrid grid, const Options& options) {
    const Communicator ranks(communicator);
    std::optional<Settings> settings;
    ranks.agree([&] { settings.emplace(options); });
    settings->check_same_on(ranks);
    require_same(ranks, fmt::format("{} {} {}", grid.rows, grid.columns, grid.column_major), "another grid");
    if (grid.rows < 1 || Index{grid.rows} * grid.columns != ranks.size()) {
        refuse("a grid of {} x {} does not hold the {} ranks of the communicator", grid.rows, grid.columns,
               ranks.size());
    }
    state_ = std::make_unique<State>(communicator, grid, *settings);
}

Multiplier::Multiplier(Multiplier&& other) noexcept = default;
Multiplier& Multiplier::operator=(Multiplier&& other) noexcept = default;
Multiplier::~Multiplier() = default;

template <class T>
void Multiplier::gemm(char op_a, char op_b, T alpha, const BlockCyclic<const T>& a, const BlockCyclic<const T>& b,
                      T beta, const BlockCyclic<T>& c) {
    using S = typename Inner<T>::Type;
    const Communicator& ranks = state_->context.ranks();
    require_same(ranks, std::string{op_a, op_b} + global_facts(a) + global_facts(b) + global_facts(c),
                 "other operations or descriptors");
    GemmTask<S> task{
        from_parts<S>(std::real(alpha), std::imag(alpha)), {}, {}, from_parts<S>(std::real(beta), std::imag(beta)), {}};
    ranks.agree([&] {
        task.a = view_of<S>(a, "A", state_->grid, ranks.rank());
        task.b = view_of<S>(b, "B", state_->grid, ranks.rank());
        task.c = view_of<S>(c, "C", state_->grid, ranks.rank());
    });
    const GemmShape shape =
        GemmShape::of("A", {a.rows, a.columns}, op_of(op_a, "op_a"), "B", {b.rows, b.columns}, op_of(op_b, "op_b"));
    shape.require_result("C", {c.rows, c.columns});
    state_->gemm.run(plan_gemm(shape, task.layouts(), state_->gemm.block()), task);
}

#define INSTANTIATE(T)                                                                                         \
    template void Multiplier::gemm(char, char, T, const BlockCyclic<const T>&, const BlockCyclic<const T>&, T, \
                                   const BlockCyclic<T>&);
INSTANTIATE(float)
INSTANTIATE(double)
INSTANTIATE(std::complex<float>)
INSTANTIATE(std::complex<double>)
#undef INSTANTIATE

}  // namespace krylith
