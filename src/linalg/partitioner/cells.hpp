#pragma once

#include "linalg/partitioner/graph.hpp"

namespace krylith::partitioner {

/// The cell of each vertex of a graph.
struct Membership {
    Ghosts cells;                ///< those of other ranks that have a vertex here
    Buffer<LocalIndex> cell_of;  ///< in their numbering
};

struct Contraction {
    Graph coarse;  ///< a vertex for each cell
    Membership membership;
};

struct Cells {
    Buffer<LocalIndex> numbers;  ///< the global number of the cell of each vertex and each ghost
    RowPartition owners;         ///< of the cells
};

/// Collective. Groups the vertices into cells of about `cell_weight`, which all grow at once from random seeds and
/// take no notice of the borders between ranks. A cell belongs to the rank that has its seed.
Cells grow_cells(const Context& context, const Graph& graph, double cell_weight);

/// Collective. The same in two or three times the rounds, such that no cell follows a lone link to a distant part of a
/// mesh. The vertices that no cell reaches lose their edges, which would tie the cells that adopt them.
Cells grow_compact_cells(const Context& context, Graph& graph, double cell_weight);

/// Collective. A cell with over `most_edges` keeps only heavy ones, so that a graph without locality shrinks too.
Contraction contract(const Context& context, const Graph& graph, const Cells& grown, Index most_edges);

}  // namespace krylith::partitioner
