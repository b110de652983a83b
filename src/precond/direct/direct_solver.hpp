#pragma once

#include "precond/direct/factor_choice.hpp"
#include "precond/preconditioner.hpp"

namespace krylith {

/// Solves with the matrix that each rank holds whole, which may be empty. It believes no library: factors are tried on
/// a known solution, and give way to the next of its choices if they fail. All is collective, and waits.
template <Scalar T>
class DirectSolver {
public:
    /// If the factors would not fit, every rank throws a MachineError; if they would take too long, TooSlow.
    DirectSolver(const Context& context, const LocalCsr<T>& a, FactorChoice choice);

    /// Factors other values. The analysis is kept unless they have nonzeros in new places.
    void take_values(const LocalCsr<T>& a);
    /// After a solve has failed. True if the factors may be to blame, and the next `take_values` will make safer ones.
    bool distrust();

    /// x = A⁻¹ x or A⁻ᴴ x, for up to max_batch vectors without gaps between them.
    void solve(Block<T> x, bool adjoint = false) { factors_->solve(x, adjoint); }

    /// Of a Hermitian matrix that only rank 0 holds, if its factors are `counted`.
    [[nodiscard]] std::optional<Index> negative_pivots() const;
    /// The same, but nothing unless the factors are so accurate that they have the matrix's inertia.
    [[nodiscard]] std::optional<Index> negative_eigenvalues() const;
    [[nodiscard]] bool is_unpivoted() const { return spec().form == FactorSpec::Form::cholesky; }
    /// The relative residual that the factors left for a known solution.
    [[nodiscard]] double probe_residual() const { return probe_residual_; }

    /// The first call after a factorisation takes a solve, unless it leaves out the condition.
    FactorFindings findings(bool with_condition);

private:
    [[nodiscard]] const FactorSpec& spec() const { return choice_.in_order[step_]; }
    void factor();
    bool factor_as_specified();
    void probe();
    [[nodiscard]] bool is_usable() const;
    double estimate_condition();

    const Context& context_;
    LocalCsr<T> a_;
    FactorChoice choice_;
    std::size_t step_ = 0;
    Dissection order_;
    std::unique_ptr<Factors<T>> factors_;
    double probe_residual_ = 0;
    double probe_error_ = 0;
    Buffer<T> power_;       ///< A⁻¹ times noise, until the condition is estimated
    double condition_ = 0;  ///< until it is asked for
};

/// Whether the kernels enqueued now would do nothing, as those past the end of an iteration. Waits.
bool is_skipping(Device& device);

}  // namespace krylith
