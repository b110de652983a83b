#pragma once

// A matrix by its nodes. Each node lies whole on one rank, in `size` consecutive rows. All is collective.

#include "precond/amg/recipe.hpp"
#include "precond/solid/node_blocks_kernels.hpp"

namespace krylith::solid {

/// An entry for each pair of coupled nodes. Its values are the caller's to use.
struct NodeGraph {
    DistributedCsr<double> csr;
    Buffer<LocalIndex> of_columns;  ///< the node of each of the matrix's local columns

    template <class T>
    static NodeGraph of(const DistributedCsr<T>& a, int size);

    [[nodiscard]] Index nodes() const { return csr.rows().count; }
    [[nodiscard]] Index with_ghosts() const { return nodes() + csr.local.ghost_count; }
    [[nodiscard]] Index entries() const { return csr.local.columns.size(); }
};

/// A dense block for each entry of the graph.
template <class T>
struct NodeBlocks {
    NodeBlocks(const DistributedCsr<T>& a, NodeGraph its_graph, int its_size);

    [[nodiscard]] BlockView<T> view() const { return {graph.csr.view(), rows.data(), values.data(), size}; }

    NodeGraph graph;
    int size;
    Buffer<LocalIndex> rows;  ///< the node in whose row each entry lies
    Buffer<T> values;
};

/// The inverses of the diagonal blocks, with `block_size` entries in each row.
template <class T>
LocalCsr<T> inverse_diagonal_blocks(const amg::Grid<T>& grid);

}  // namespace krylith::solid
