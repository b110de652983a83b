#pragma once

#include "linalg/distributed/distributed_csr.hpp"

namespace krylith {

/// What the user has told of the mesh: checked, in device memory, and in the order in which the rows are stored.
template <class T>
struct MeshHints {
    // An axis along which all points agree is left out, unless each node has as many unknowns as there are axes, or
    // more.

    // From coordinates without a gradient. Each has an entry for each of this rank's rows.
    Vectors<double> places{};         ///< of the unknown's node, with a column for each dimension; or without columns
    int unknowns_per_node = 0;        ///< 1 if each unknown was given a place of its own
    Buffer<Index> nodes{};            ///< as the user numbers them
    Buffer<LocalIndex> components{};  ///< counted from 0

    /// Edges by vertices, in the units of the user's unknowns. Each row is empty, or has one entry, or two that cancel.
    /// A vertex lies on the rank that has most of its edges, and one without any is left out.
    std::optional<DistributedCsr<T>> gradient{};
    Vectors<double> vertices{};  ///< the coordinates of this rank's columns of the gradient; or without columns
};

}  // namespace krylith
