#pragma once

#include "krylov/krylov_schur.hpp"
#include "solver/settings.hpp"
#include "solver/system.hpp"

namespace krylith {

/// Eigenpairs in the user's units and rows, the most wanted first.
struct EigenSolution {
    std::vector<ComplexDouble> values;
    std::vector<double> residuals;  ///< ‖A x - λ x‖₂, from products in double precision
    double relative_residual = 0;   ///< the worst, in the measure that rtol bounds
    /// Unit columns, in one of the two: `real_vectors` if the matrix is real and symmetric. first_row is set.
    DenseBlock<double> real_vectors;
    DenseBlock<ComplexDouble> complex_vectors;

    EigenOutcome outcome = EigenOutcome::step_limit;
    Index steps = 0;
    Index restarts = 0;
    MessageCounts messages;
    std::vector<std::string> notes;
    double solve_seconds = 0;
};

/// Collective. Looks at the matrix, sizes the subspace and chooses the basis, in the user's units. Refuses a count,
/// a restart length or an iteration limit that cannot serve.
template <Scalar T>
EigenTask plan_eigensolve(const System<T>& system, const Settings& settings, int count, Which which);

/// Collective. The vectors are brought to the host only if `keep_vectors`.
template <Scalar T>
EigenSolution find_eigenpairs(const System<T>& system, EigenTask task, bool keep_vectors);

}  // namespace krylith
