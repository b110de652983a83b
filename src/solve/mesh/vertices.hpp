#pragma once

#include "linalg/distributed/distributed_csr.hpp"
#include "solve/mesh/kernels.hpp"

namespace krylith::mesh {

template <class T>
struct PlacedGradient {
    DistributedCsr<T> matrix;
    Buffer<Index> given_numbers;  ///< the user's, of this rank's vertices
};

/// Collective. The gradient whose rows are this rank's `edges`. Each of the user's `vertices` goes to the rank that has
/// most of its edges, and one without edges is left out. There they keep the user's order, or come `by_first_use`.
template <class T>
PlacedGradient<T> place_vertices(const Workers& workers, const Buffer<Edge>& edges, Index vertices, bool by_first_use);

}  // namespace krylith::mesh
