#pragma once

#include "linalg/sparse/sparse_matrix.hpp"

namespace krylith::maxwell {

/// Collective. Whether a symmetric matrix looks like curl curl on lowest-order edge elements, with a mass term that
/// does not dominate everywhere, nor make short waves. Long rows rule that out at once. Otherwise it costs a copy of
/// the matrix, and a search around a few dozen rows.
template <Scalar T>
bool looks_like_curl_curl(const SparseMatrix<T>& a);

}  // namespace krylith::maxwell
