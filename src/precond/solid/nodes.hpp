#pragma once

#include "precond/mesh_hints.hpp"
#include "precond/solid/evidence_kernels.hpp"

namespace krylith::solid {

/// What is known beforehand of a matrix's unknowns. The arrays are in device memory, for this rank's rows. One that is
/// missing is null on every rank.
template <class T>
struct NodeHints {
    /// The user's numbers of the rows, if they are stored in another order. They may have gaps, as those of one field
    /// do.
    const LocalIndex* given_rows = nullptr;
    /// As in PreconditionerInput.
    Scaling scaling{};
    const MeshHints<T>* mesh = nullptr;
    int block_size = 0;          ///< unknowns for each node, which follow one another; or 0 if unknown
    bool likely_scalar = false;  ///< then nodes are sought only if the signs of the couplings suggest some
};

/// The node and the component of each row. Components that are not coupled at all count as nodes of their own.
struct NodeLayout {
    int size = 1;
    bool elastic = false;        ///< the unknowns of a node are displacements, whose translations cost no force
    Buffer<Unknown> unknowns{};  ///< of this rank's rows, and then maybe of its ghosts; empty if the size is 1
    Index node_limit = 0;        ///< above all numbers of nodes
    const char* order = "";      ///< in words
};

/// Collective. `units` has the constant 1 for each of this rank's rows, and 0 for a fixed one.
template <class T>
NodeLayout find_nodes(const DistributedCsr<T>& a, const NodeHints<T>& hints, const double* units);

/// Collective. Whether translations cost no force in a matrix whose nodes lie in `size` consecutive rows.
template <class T>
bool is_elastic(const DistributedCsr<T>& a, int size, const double* units);

// These are collective, and for a solid from which single unknowns have been removed. Each node must have its
// components in rising order. `numbers` are the user's, without gaps, and both arrays are for all local columns. The
// result may be nonsense for another matrix.

/// The rows of a node follow one another, and have more columns in common than others do.
template <class T>
NodeLayout find_runs_of_rows(const DistributedCsr<T>& a, const LocalIndex* numbers, const double* units);

/// The rows of a node lie anywhere, and have all their columns in common.
template <class T>
NodeLayout find_twin_rows(const DistributedCsr<T>& a, const LocalIndex* numbers, const double* units);

}  // namespace krylith::solid
