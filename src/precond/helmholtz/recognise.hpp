#pragma once

#include <optional>

#include "linalg/sparse/sparse_matrix.hpp"

namespace krylith::helmholtz {

/// Collective. If most rows are those of a Laplacian less a mass matrix: about how many points the shorter waves span.
template <Scalar T>
std::optional<double> points_per_wave(const SparseMatrix<T>& a);

}  // namespace krylith::helmholtz
