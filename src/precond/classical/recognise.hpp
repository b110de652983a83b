#pragma once

#include <string_view>

#include "linalg/sparse/sparse_matrix.hpp"

namespace krylith {

/// Collective. Why classical multigrid will beat aggregation on a scalar elliptic or transport problem, in a few words;
/// or nothing if it will not. It takes one launch over a few thousand rows. Solids, flow and edge elements have to be
/// ruled out first, since their couplings look like those of stretched elements. `a` is the matrix that multigrid would
/// get. Elements of a `high_order` have uneven couplings anyway, and count only if they are stretched or convected.
template <Scalar T>
std::string_view reason_for_classical(const SparseMatrix<T>& a, bool hermitian, bool high_order = false);

}  // namespace krylith
