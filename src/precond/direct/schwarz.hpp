#pragma once

#include "linalg/sparse_matrix.hpp"

namespace krylith {

/// What exact factors of a whole matrix tell of it.
struct FactorFindings {
    bool singular = false;  ///< a pivot was zero
    double condition = 0;   ///< an estimate from below, or 0 if the matrix was factored in parts
};

/// A preconditioner that solves with LU factors in host memory. It computes in double precision whatever S is.
template <Scalar S>
class HostSolve : public Operator<S> {
public:
    [[nodiscard]] bool capturable() const override { return false; }
    /// The same on every rank.
    [[nodiscard]] virtual FactorFindings findings() const = 0;

protected:
    using Operator<S>::Operator;
};

// Both are collective. If the factors would not fit, every rank throws a MachineError before they are begun.

/// Restricted additive Schwarz (Cai and Sarkis, 1999): each rank solves exactly on its rows and an overlap, and
/// keeps its own part of the answer. `weak_diagonal` has the subdomains follow a matching.
template <Scalar S>
std::unique_ptr<HostSolve<S>> make_schwarz(const SparseMatrix<Wide<S>>& a, bool weak_diagonal);

/// The inverse of the whole matrix, which rank 0 gathers and factors.
template <Scalar S>
std::unique_ptr<HostSolve<S>> make_gathered_lu(const SparseMatrix<Wide<S>>& a);

}  // namespace krylith
