#include "precond/classical/classical.hpp"

#include "precond/amg/amg.hpp"
#include "precond/classical/approximate_inverse.hpp"
#include "precond/classical/interpolation.hpp"
#include "precond/classical/splitting.hpp"
#include "precond/classical/units.hpp"
#include "precond/classical/units_kernels.hpp"

namespace krylith {
namespace classical {
namespace {

using amg::Grid;

/// How a level is coarsened. The first two are parts of a row's largest coupling.
struct Reach {
    double for_splitting;
    double for_interpolation;
    int interpolation_points;
};

constexpr Reach for_m_matrices{0.35, 0.35, 4};
/// The corners of a stretched element couple with a quarter of the largest, or with half at a free edge. Couplings of
/// the other sign cancel that, so the error is not smooth along them.
constexpr Reach for_elements{0.55, 0.55, 4};
/// Interpolating along the streamline alone would leave coarse levels that no smoother damps.
constexpr Reach for_transport{0.55, 0.3, 3};

/// Collective. No row of a mesh or of its coarse levels comes near ten times the mean.
template <class T>
Index hub_length_of(const Grid<T>& grid) {
    return std::max<Index>(64, 10 * grid.a.entries() / grid.range().global);
}

template <Scalar T>
class ClassicalRecipe final : public amg::Recipe<T> {
public:
    ClassicalRecipe(bool hermitian, Scaling scaling) : hermitian_(hermitian), scaling_(scaling) {}

    amg::Smoothing<T> smoothing(const Grid<T>& grid) override {
        if (grid.depth == 0)
            opposed_ = balance_of(Reading<T>{grid.a, hub_length_of(grid)}, grid.a.diagonal().data()).opposed > 0.05;
        if (!hermitian_) return {.matrix = approximate_inverse(grid.a, grid.weights.data(), hub_length_of(grid))};
        if (!opposed_) return amg::jacobi_smoothing<T>();
        // The grid's weights come from Gershgorin's bounds, so the spectrum needs no estimate.
        return {.degree = 2, .interval = 8, .radius = 1.75};
    }

    std::optional<amg::Coarsening<T>> coarsen(amg::SetUp& set_up, Grid<T>& grid,
                                              const amg::Smoothing<T>& /*smoothing*/) override {
        if (!filled_) {
            const Reach reach = !opposed_ ? for_m_matrices : hermitian_ ? for_elements : for_transport;
            auto made = amg::coarsen_by(set_up, grid, transfers(grid, reach), true);
            if (made) return made;
        }
        // Where a few steps reach most of a graph, only a coarsening as fast as aggregation's keeps the levels sparse.
        filled_ = true;
        return amg::coarsen_by_aggregation(set_up, grid);
    }

private:
    /// The left one is the right one of the transpose.
    amg::Interpolation<T> transfers(const Grid<T>& grid, Reach reach) {
        const Workers& workers = grid.workers();
        const Buffer<T> diagonal = grid.a.diagonal();
        const bool finest = grid.depth == 0;
        Reading<T> matrix{grid.a, hub_length_of(grid)};
        if (finest && grid.block_size > 1) find_components(matrix, diagonal.data(), grid.block_size);
        if (!finest) read_labels(matrix, grid.near_null.block());
        if (needs_units_) needs_units_ = find_units(matrix, diagonal.data(), finest ? scaling_.columns : nullptr);
        auto right = Strength<T>::of(matrix, diagonal.data(), reach.for_interpolation);

        const double least_weight = reach.for_splitting / reach.for_interpolation;
        std::optional<Strength<T>> left;
        Buffer<double> left_units;
        Buffer<int> dependants;
        if (hermitian_) {
            dependants = right.dependants(matrix, matrix, least_weight);
        } else {
            const DistributedCsr<T> columns = transposed(grid.a);
            Reading<T> transpose{columns, matrix.hub_length};
            read_labels(transpose, {matrix.components.data(), grid.range().count, matrix.has_components ? 1 : 0, 0});
            if (needs_left_units_)
                needs_left_units_ = find_units(transpose, diagonal.data(), finest ? scaling_.rows : nullptr);
            dependants = right.dependants(matrix, transpose, least_weight);
            left = Strength<T>::of(transpose, diagonal.data(), reach.for_interpolation);
            left_units = std::move(transpose.units);
        }

        const Selection coarse = split(right.graph, least_weight, right.shares.data(), dependants.data());
        const auto interpolate = [&](Strength<T>& strength, const Buffer<double>& units) {
            return interpolation<T>(std::move(strength.graph), coarse, strength.shares.data(), units.data(),
                                    reach.interpolation_points);
        };
        amg::Interpolation<T> made{interpolate(right, matrix.units)};
        if (left) made.left = interpolate(*left, left_units);
        if (matrix.has_components) {
            made.near_null = workers.vectors<T>(coarse.members.size(), 1);
            workers.device().run(
                coarse.members.size(),
                InheritLabels<T>{matrix.components.data(), coarse.members.data(), made.near_null.column(0)});
        }
        return made;
    }

    /// The labels of the components follow the coarse unknowns as a near-null vector, which they are too.
    static void read_labels(Reading<T>& matrix, Block<T> labels) {
        matrix.has_components = labels.columns > 0;
        if (matrix.has_components) matrix.components = matrix.a.exchange().extended(labels.data);
    }

    bool hermitian_;
    Scaling scaling_;
    bool opposed_ = false;  ///< many couplings have the diagonal's sign
    bool filled_ = false;
    bool needs_units_ = true;
    bool needs_left_units_ = true;
};

AttemptCost cost(const CostInput& in) {
    const double setup = in.on_gpu ? 700 + std::min(2e9 / (in.nonzeros + 1), 1400.0) : 200;
    return {7 + in.method, setup, in.elliptic ? 25.0 : 100.0};
}

}  // namespace
}  // namespace classical

template <Scalar T>
std::shared_ptr<amg::Recipe<T>> classical_recipe(bool hermitian, Scaling scaling) {
    return std::make_shared<classical::ClassicalRecipe<T>>(hermitian, scaling);
}

template <Scalar S>
std::unique_ptr<Preconditioner<S>> make_classical(const PreconditionerInput<Wide<S>>& input,
                                                  std::optional<amg::Placement> placement) {
    return amg::make_cycle<S>(finest_grid(input), classical_recipe<Wide<S>>(input.hermitian, input.scaling),
                              {input.hermitian, input.spec, placement});
}

// Single precision would swamp the weak couplings, on which the smoothest vectors depend.
const PreconditionerType& classical_preconditioner() {
    static const PreconditionerType type{.name = "classical",
                                         .children = {"amg.coarse"},
                                         .single_pays = false,
                                         .restart = 60,
                                         .prefers_gmres = true,
                                         .batched = true,
                                         .coarsens = true,
                                         .depends_on_partition = true,
                                         .strong = true,
                                         .cost = classical::cost,
                                         .factories = PreconditionerType::in_either_precision(
                                             []<Scalar S>(const auto& in) { return make_classical<S>(in); })};
    return type;
}

#define INSTANTIATE(S)                                                                                 \
    template std::unique_ptr<Preconditioner<S>> make_classical<S>(const PreconditionerInput<Wide<S>>&, \
                                                                  std::optional<amg::Placement>);
KRYLITH_FOR_ALL_SCALARS(INSTANTIATE)
#define INSTANTIATE_WIDE(T) template std::shared_ptr<amg::Recipe<T>> classical_recipe<T>(bool, Scaling);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE_WIDE)

}  // namespace krylith
