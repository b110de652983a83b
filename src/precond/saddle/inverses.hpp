#pragma once

// Approximate inverses of a single block. All is collective, and `apply` only enqueues.

#include "krylov/lanczos.hpp"
#include "precond/amg/cycle.hpp"
#include "precond/amg/product.hpp"

namespace krylith::saddle {

/// A multigrid cycle, whose coarse levels outlast new values if they still fit.
template <Scalar S>
class Multigrid {
public:
    enum class Kind {
        scalar,     ///< a Laplacian of the constraints
        elliptic,   ///< with any number of unknowns at a node, and elements of any order
        convective  ///< the same, where convection outweighs diffusion across a cell
    };

    /// `given_rows` is as in PreconditionerInput, and must outlive it.
    explicit Multigrid(SolverSpec spec, const LocalIndex* given_rows = nullptr)
        : spec_(std::move(spec)), given_rows_(given_rows) {}

    void set_up(DistributedCsr<Wide<S>> a, Kind kind, bool hermitian);
    void apply(const S* b, S* x) { cycle_->apply(b, x); }
    [[nodiscard]] bool capturable() const { return !cycle_ || cycle_->capturable(); }

private:
    SolverSpec spec_;
    const LocalIndex* given_rows_;
    std::unique_ptr<amg::Cycle<S>> cycle_;
    Kind kind_ = Kind::scalar;
    bool hermitian_ = false;
};

/// Chebyshev's iteration in W A, for a mass matrix. Rows where the diagonal matrix W is zero take no part.
template <Scalar S>
class Polynomial {
public:
    Polynomial(const DistributedCsr<Wide<S>>& a, const double* weights);

    /// Of W A or, if the skew part of A is given, of its Hermitian part.
    [[nodiscard]] RitzRange spectrum(amg::Product<S>* skew = nullptr);
    /// Chooses the steps that leave about this part of the error. It comes once, before `apply`.
    void fit(RitzRange spectrum, double error);
    void apply(const S* b, S* x);

private:
    Workers workers_;
    RowRange rows_;
    amg::Product<S> a_;
    Buffer<S> weights_;
    Buffer<S> scratch_;
    Vectors<S> steps_;  ///< W over each root
};

}  // namespace krylith::saddle
