#include "precond/amg/amg.hpp"

#include "linalg/csr/block_size.hpp"
#include "linalg/sell/stored_matrix.hpp"
#include "precond/amg/sweep_kernels.hpp"
#include "precond/mesh_hints.hpp"

namespace krylith {
namespace amg {
namespace {

std::vector<std::string_view> smoothers() {
    std::vector<std::string_view> names;
    for (const PreconditionerType* type : preconditioner_types()) {
        if (type->smooths) names.push_back(type->name);
    }
    return names;
}

/// The coarse levels decide how the steps grow with the grid, and cost little. So from the first with at most an eighth
/// of the entries on, they get two sweeps. On a large grid that saves a fifth of the steps, and a third with
/// convection.
template <class T>
class TwoSweepsOnSmallLevels final : public Recipe<T> {
public:
    explicit TwoSweepsOnSmallLevels(bool hermitian) : hermitian_(hermitian) {}

    Smoothing<T> smoothing(const Grid<T>& grid) override {
        if (!first_small_) {
            const Index entries = grid.entries();
            if (grid.depth == 0) finest_entries_ = entries;
            if (grid.depth > 0 && 8 * entries <= finest_entries_) first_small_ = grid.depth;
        }
        if (!first_small_ || grid.depth < *first_small_) return jacobi_smoothing<T>();
        // The grid's weights keep the spectrum below 1.75, and this polynomial damps up to 2.
        if (hermitian_) return {.degree = 2, .interval = 4, .radius = 1.6};
        Buffer<T> weights = grid.a.diagonal();
        grid.workers().device().run(weights.size(), WeightsUnderConvection<T>{grid.weights.data(), weights.data()});
        return {.diagonal = std::move(weights), .degree = 2};
    }

private:
    bool hermitian_;
    Index finest_entries_ = 0;
    std::optional<int> first_small_;
};

AttemptCost cost(const CostInput& in) {
    const double setup = in.on_gpu ? 150 + std::min(1.3e9 / (in.nonzeros + 1), 850.0) : 100;
    return {4 + in.method, setup, in.elliptic ? 30.0 : 100.0};
}

/// Without its entries, which aggregation can read where they are stored.
template <Scalar T>
Grid<T> grid_over(const PreconditionerInput<T>& input) {
    auto grid = Grid<T>::over(input.sparse());
    const Block<T> given = input.near_null;
    grid.near_null = grid.workers().template vectors<T>(grid.range().count, given.columns);
    for (int j = 0; j < given.columns; ++j)
        grid.workers().device().copy(grid.near_null.column(j), given.column(j), grid.range().count * sizeof(T));
    const auto rows = StoredMatrix<T>::of(input.sparse().local());
    grid.block_size =
        input.block_size > 0 ? input.block_size : find_block_size_in(input.a->context(), rows, grid.range());
    return grid;
}

}  // namespace
}  // namespace amg

template <Scalar T>
amg::Grid<T> finest_grid(const PreconditionerInput<T>& input) {
    amg::Grid<T> grid = amg::grid_over(input);
    grid.ranks().agree([&] { grid.extract(); });
    return grid;
}

template <Scalar S>
std::unique_ptr<Preconditioner<S>> make_amg(const PreconditionerInput<Wide<S>>& input,
                                            std::optional<amg::Placement> placement) {
    return amg::make_cycle<S>(amg::grid_over(input),
                              std::make_shared<amg::TwoSweepsOnSmallLevels<Wide<S>>>(input.hermitian),
                              {input.hermitian, input.spec, placement});
}

const PreconditionerType& amg_preconditioner() {
    static const PreconditionerType type{
        .name = "amg",
        .options = {{"amg.smoother",
                     "auto",
                     {"auto"},
                     {},
                     "what multigrid applies before and after each coarse correction",
                     amg::smoothers},
                    {"amg.coarse-rows",
                     "auto",
                     {"auto"},
                     OptionSpec::Range{1, 1e15, true},
                     "the size from which multigrid solves a level, by LU or as --amg.coarse.OPTION says"}},
        .children = {"amg.coarse"},
        .prefers_gmres = true,
        .batched = true,
        .coarsens = true,
        .depends_on_partition = true,
        .strong = true,
        .cost = amg::cost,
        .factories = PreconditionerType::in_either_precision([]<Scalar S>(const auto& in) {
            const bool on_nodes = in.high_order || (in.mesh != nullptr && in.mesh->unknowns_per_node > 1);
            return on_nodes ? make_preconditioner<S>(*preconditioner_named("solid"), in) : make_amg<S>(in);
        })};
    return type;
}

#define INSTANTIATE(S)                                                                           \
    template std::unique_ptr<Preconditioner<S>> make_amg<S>(const PreconditionerInput<Wide<S>>&, \
                                                            std::optional<amg::Placement>);
KRYLITH_FOR_ALL_SCALARS(INSTANTIATE)
#define INSTANTIATE_WIDE(T) template amg::Grid<T> finest_grid(const PreconditionerInput<T>&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE_WIDE)

}  // namespace krylith
