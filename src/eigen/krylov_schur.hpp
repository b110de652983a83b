#pragma once

#include <functional>
#include <string>
#include <vector>

#include "device/buffer.hpp"
#include "eigen/schur_form.hpp"
#include "krylov/basis/basis_settings.hpp"
#include "linalg/operator.hpp"

namespace krylith {

/// The steps that a subspace needs beyond the eigenvalues wanted, unless it is the whole space: for a conjugate pair at
/// the edge of those wanted, for another after it, and for progress.
inline constexpr int least_spare_steps = 5;

struct EigenTask {
    int count = 1;
    Which which = Which::largest_magnitude;
    bool hermitian = false;
    /// The steps of the subspace: all the operator's rows, or at least `least_spare_steps` more than `count`.
    int size = 0;
    BasisSettings basis{};
    /// A unit vector x has converged if ‖A x - λ x‖ ≤ max(rtol |λ|, atol), or if rounding in A x keeps it from that and
    /// yet leaves λ its meaning: see `scale` in krylov_schur.cpp.
    double rtol = 1e-8;
    double atol = 0;
    /// No cycle but the first is begun that would pass it.
    Index max_steps = 10000;
    /// Chooses the random start.
    std::uint64_t seed = 0;
    /// Called after each cycle with the steps so far, and the relative residuals estimated and needed. True stops
    /// the run.
    std::function<bool(Index, double, double)> progress{};
};

enum class EigenOutcome {
    converged,
    stopped,
    step_limit,
    step_limit_in_search,  ///< the pairs have converged, but some may have further copies that belong among them
    not_shown_best,        ///< the pairs have converged, but the step limit left room for others that are wanted more
    stagnation,            ///< the true residuals stay above the tolerance, though their estimates are below it
    badly_scaled,          ///< the same, because of rounding in rows far larger than those that the vectors lie on
    ill_conditioned        ///< the residuals are small, but not small enough for eigenvalues so sensitive
};

/// The most wanted first. If the count ends within a conjugate pair of a real operator, its other half is added.
template <Scalar T>
struct RitzPairs {
    std::vector<ComplexDouble> values;
    /// Of unit length. For a real operator, a pair's columns are the real and the imaginary part of its first vector.
    Vectors<T> vectors;
    std::vector<double> residuals;           ///< ‖A x - λ x‖, from products with the operator
    std::vector<double> relative_residuals;  ///< in the measure that rtol bounds

    std::vector<double> accuracies;  ///< how far each value may lie from an eigenvalue
    /// Unless it is Hermitian: 1 / |yᴴx| in the projected matrix and, if a caller has found left vectors, in A.
    std::vector<double> estimated_conditions;
    std::vector<double> conditions;
    /// ‖A‖ over the spectral radius, and over the size of a typical row. They are rough.
    double non_normality = 1;
    double row_spread = 1;

    EigenOutcome outcome = EigenOutcome::step_limit;
    Index steps = 0;
    Index restarts = 0;
    MessageCounts messages;  ///< those of the checks are left out
    std::vector<std::string> notes;
};

/// Collective. The Krylov-Schur method (Stewart, 2001), which for a Hermitian operator is thick-restart Lanczos (Wu and
/// Simon, 2000) with full reorthogonalisation. The start depends on no rank count. `diagonal` is the operator's, in
/// device memory, or null if that is not known. If `start` has columns, their sum takes the place of the random vector.
template <Scalar T>
RitzPairs<T> krylov_schur(Operator<T>& op, const T* diagonal, const EigenTask& task, Block<T> start);

/// Collective. Adds the columns of x up in turn: the first to the first of the `sums`, and so on, round and round.
template <Scalar T>
void add_up_in_turn(const Context& context, Block<T> x, Block<T> sums);

}  // namespace krylith
