#pragma once

#include "linalg/scaling.hpp"
#include "linalg/sparse/sparse_matrix.hpp"

namespace krylith {

/// What a sample of rows says of the finite elements behind a matrix.
struct ElementTraits {
    bool nodal = false;       ///< each node has several coupled unknowns, as in a solid
    bool elastic = false;     ///< and they are known to be displacements in 2 or 3 dimensions
    bool high_order = false;  ///< the elements are quadratic, or of a higher degree
};

/// Collective, and the same on every rank. It reads the whole matrix only if the sample looks like a solid with neither
/// a regular order nor full blocks. `given_rows` and `scaling` are as in solid::NodeHints.
template <Scalar T>
ElementTraits recognise_elements(const SparseMatrix<T>& a, const LocalIndex* given_rows = nullptr,
                                 const Scaling& scaling = {});

}  // namespace krylith
