// Multigrid for waves. A coarse level can hold a wave on three points if its prolongator is smoothed often, and with
// the shifted matrix. No coarser one can, so the direct solver takes that level.
#include <numbers>

#include "linalg/distributed/make_rows.hpp"
#include "precond/amg/cycle.hpp"
#include "precond/direct/factor_choice.hpp"
#include "precond/helmholtz/kernels.hpp"
#include "precond/helmholtz/recognise.hpp"

namespace krylith {
namespace helmholtz {

template <Scalar T>
std::optional<double> points_per_wave(const SparseMatrix<T>& a) {
    const auto found =
        Workers(a.context()).reduce(a.rows(), MeasureShifts<T>{a.local().pattern().stored_rows(), a.local().values()});
    if (found.shifted <= 0.6 * found.coupled) return {};
    const double shift = found.squares / found.shifts;
    return 2 * std::numbers::pi / std::sqrt(6 * shift / (1 + shift));
}

namespace {

/// The graph that joins each row to the nearest. Aggregates on it have one size, whatever the stencil.
template <Scalar T>
DistributedCsr<double> nearest_rows(const DistributedCsr<T>& a) {
    const Index* offsets = a.local.offsets.data();
    const auto pattern = make_rows_like<double>(a, Neighbourhoods{offsets, a.local.columns.data()});
    const Buffer<double> factors = a.workers.template allocate<double>(a.rows().count);
    a.workers.device().run(factors.size(), InverseRootsOfLengths{offsets, factors.data()});
    DistributedCsr<double> weighed = pattern.copy();
    scale_columns(weighed, factors.data());
    weighed = product(pattern, weighed);
    return make_rows_like<double>(weighed, NearestRows{weighed.view()});
}

template <Scalar T>
class WaveRecipe final : public amg::Recipe<T> {
public:
    /// Plain aggregation, which takes about three points to one, serves as long as it leaves enough for a wave.
    explicit WaveRecipe(double points) {
        constexpr double enough = 12;
        for (; points >= 3 * enough; points /= 3) ++wave_depth_;
    }

    amg::Smoothing<T> smoothing(const amg::Grid<T>& grid) override {
        Buffer<T> weights = grid.workers().template allocate<T>(grid.range().count);
        grid.workers().device().run(weights.size(), UnshiftedWeights<T>{grid.a.view(), weights.data()});
        return {.diagonal = std::move(weights), .degree = 3, .interval = 14};
    }

    std::optional<amg::Coarsening<T>> coarsen(amg::SetUp& set_up, amg::Grid<T>& grid,
                                              const amg::Smoothing<T>& smoothing) override {
        if (grid.depth < wave_depth_) return amg::coarsen_by_aggregation(set_up, grid);
        const DistributedCsr<double> p = prolongator(set_up, grid, smoothing);
        return amg::coarsen_by<T>(set_up, grid, {make_rows_like<T>(p, RealRows<T>{p.view()})});
    }

    [[nodiscard]] std::optional<int> factored_depth() const override { return wave_depth_ + 1; }

private:
    /// It is real, so that the cycle is as symmetric as the matrix. The roots are those of Vaněk's polynomial.
    static DistributedCsr<double> prolongator(const amg::SetUp& set_up, const amg::Grid<T>& grid,
                                              const amg::Smoothing<T>& smoothing) {
        const Device::Phase phase(grid.workers().device(), "prolongator");
        constexpr int steps = 5;
        const T* weights = smoothing.diagonal.data();
        const amg::Grid<double> graph{nearest_rows(grid.a)};
        DistributedCsr<double> p = amg::tentative_interpolation(set_up, graph, amg::aggregates_of(graph)).p;
        for (int j = steps; j >= 1; --j) {
            const double root = smoothing.radius * squared(std::sin(j * std::numbers::pi / (2 * steps + 1)));
            p = product(make_rows_like<double>(grid.a, SmoothingStep<T>{grid.a.view(), weights, 1 / root}), p);
        }
        return thinned(p, 0.01, false, true);
    }

    int wave_depth_ = 0;
};

template <Scalar S>
std::unique_ptr<Preconditioner<S>> make(const PreconditionerInput<Wide<S>>& input) {
    using T = Wide<S>;
    const std::optional<double> points = points_per_wave(input.sparse());
    if (!points) {
        throw Unsuited(
            "--precond helmholtz is for a Laplacian less a mass matrix, with four points or more to a wave, and the "
            "rows "
            "of this matrix do not sum as those do");
    }
    return amg::make_cycle<S>(amg::Grid<T>::of(input.sparse()), std::make_shared<WaveRecipe<T>>(*points),
                              {.spec = input.spec});
}

// The coarse factors cost about a thirtieth of the whole matrix's.
AttemptCost cost(const CostInput& in) {
    const FactorSeconds whole = likely_seconds(in.factors, in.ranks, in.with_cudss);
    const double step = step_seconds(in.factors, in.ranks, in.on_gpu);
    return {in.method + 8 + whole.solve / step / 10, (in.on_gpu ? 2000 : 500) + whole.set_up() / step / 30, 30};
}

}  // namespace

#define INSTANTIATE(T) template std::optional<double> points_per_wave(const SparseMatrix<T>&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace helmholtz

const PreconditionerType& helmholtz_preconditioner() {
    static const PreconditionerType type{.name = "helmholtz",
                                         .children = {"amg.coarse"},
                                         .symmetric = false,
                                         .single_inside = true,
                                         .restart = 60,
                                         .batched = true,
                                         .coarsens = true,
                                         .depends_on_partition = true,
                                         .for_one_kind = true,
                                         .strong = true,
                                         .cost = helmholtz::cost,
                                         .factories = PreconditionerType::in_either_precision(
                                             []<Scalar S>(const auto& in) { return helmholtz::make<S>(in); })};
    return type;
}

}  // namespace krylith
