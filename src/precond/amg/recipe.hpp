#pragma once

// What tells one kind of multigrid from another: how a level is smoothed, and how it is coarsened.

#include "precond/amg/coarsening.hpp"

namespace krylith::amg {

/// `degree` steps x += τ M (b - A x) before the coarse correction, and as many after.
template <class T>
struct Smoothing {
    /// M is this matrix, with the grid's local columns. If it has no offsets, M is diagonal.
    LocalCsr<T> matrix{};
    Buffer<T> diagonal{};
    int degree = 1;
    /// The τ are those of Chebyshev's polynomial on [ρ / interval, ρ]. With 0 they are all 1.
    double interval = 0;
    /// ρ, a bound on the spectrum of M A. With 0 it is 1.1 times an estimate.
    double radius = 0;
};

/// One step with the grid's weights, for which the cycle has its fastest way.
template <class T>
Smoothing<T> jacobi_smoothing() {
    return {};
}

/// Collective. Chebyshev's polynomial in D⁻¹A.
template <class T>
Smoothing<T> chebyshev_smoothing(const Grid<T>& grid, int degree, double interval);

/// All is collective among the grid's workers. From the top down, each grid is first asked for its smoothing, and then
/// coarsened. A recipe lives as long as its cycle, which asks again for smoothings after new values, unless they were
/// `jacobi_smoothing`.
template <class T>
class Recipe {
public:
    virtual ~Recipe() = default;

    /// With neither a matrix nor a diagonal, M is the grid's weights.
    virtual Smoothing<T> smoothing(const Grid<T>& /*grid*/) { return jacobi_smoothing<T>(); }
    /// By `coarsen_by_aggregation` or `coarsen_by`. Nothing if the grid would not shrink; it is then only smoothed.
    /// `smoothing` is the grid's, with its radius if it has an interval.
    virtual std::optional<Coarsening<T>> coarsen(SetUp& set_up, Grid<T>& grid, const Smoothing<T>& /*smoothing*/) {
        return coarsen_by_aggregation(set_up, grid);
    }
    /// The number of levels above one that the direct solver takes, if there is to be such a level.
    [[nodiscard]] virtual std::optional<int> factored_depth() const { return {}; }
};

/// Smoothed aggregation under Chebyshev's polynomial. The base class is the same under Jacobi.
template <class T>
class ChebyshevRecipe : public Recipe<T> {
public:
    ChebyshevRecipe(int degree, double interval) : degree_(degree), interval_(interval) {}
    Smoothing<T> smoothing(const Grid<T>& grid) override { return chebyshev_smoothing(grid, degree_, interval_); }

private:
    int degree_;
    double interval_;
};

}  // namespace krylith::amg
