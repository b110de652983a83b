#pragma once

#include <functional>
#include <memory>

#include "precond/mesh_hints.hpp"
#include "solve/mesh/given_mesh.hpp"

namespace krylith {

/// Collective. Brings a vector on the user's rows, in device memory, into the order of a matrix.
template <class T>
using ToStoredOrder = std::function<Vectors<T>(const T*)>;

/// Collective. The mesh on the rows of `a` as they are stored, of which the user gave this rank `user_rows`. Its counts
/// must be checked. Refuses one that makes no sense, or is plainly not that of the matrix. Null if nothing was given,
/// or if the matrix is not sparse, since nothing then makes use of it.
template <Scalar T>
std::shared_ptr<const MeshHints<T>> place_mesh(const GivenMesh& given, const Matrix<T>& a, Index user_rows,
                                               const ToStoredOrder<T>& to_stored_order);

}  // namespace krylith
