#pragma once

// A saddle point as [F G; B C]. All is collective.

#include "linalg/scaling.hpp"
#include "precond/saddle/fields.hpp"

namespace krylith::saddle {

/// What one pass over F and G shows. Shares are of their rows.
struct PrimalSurvey {
    bool hermitian;
    double balanced;   ///< the row of F sums to nearly zero, as that of a stiffness matrix does
    double leak;       ///< the mean size of that sum beside the diagonal, up to 1
    double touching;   ///< the row of G has entries
    double gradient;   ///< and they sum to nearly zero
    double stretched;  ///< or they are faint, as those of a velocity along a stretched cell are
    double unsound;    ///< the diagonal of F is not positive
};

/// The blocks are the user's but for one factor for each field, so the constants are their smooth vectors. The
/// diagonals of F and of the Schur complement are positive, and 1 on average. B has the size and the sign of Gᴴ.
template <class T>
struct Blocks {
    DistributedCsr<T> f;
    DistributedCsr<T> g;
    DistributedCsr<T> b;
    DistributedCsr<T> c;
    Buffer<double> inverse_diagonal{};  ///< 1 / |diag F|, or 1 where there is none
    Buffer<double> schur_diagonal{};    ///< of B D⁻¹ G - C, where D is that diagonal
    PrimalSurvey survey{};
    bool adjoint = false;      ///< whether B is Gᴴ, with one factor for all its rows
    bool stabilised = false;   ///< whether C matters
    double coupled_share = 1;  ///< of B D⁻¹ G in the diagonal of the Schur complement, on average
    double most_fill = 0;      ///< the entries of G B at most
    double primal_row = 1;     ///< the factors of the user's rows and columns
    double primal_column = 1;
    Buffer<double> constraint_rows{};
    double constraint_column = 1;
};

/// The stored entries with the scaling undone. Fixed rows stay as they are.
template <class T>
DistributedCsr<T> in_users_units(const SparseMatrix<T>& a, const Scaling& scaling);

/// Throws Unsuited if B is nothing like Gᴴ, or if a diagonal spans more than single precision holds.
template <class T>
Blocks<T> blocks_of(DistributedCsr<T> a, const Fields& fields);

/// Of any square matrix, with nothing on G.
template <class T>
PrimalSurvey survey_of(const DistributedCsr<T>& f);

/// Multiplies the stored diagonal entries.
template <class T>
void scale_diagonal(DistributedCsr<T>& a, double factor);

}  // namespace krylith::saddle
