#pragma once

#include <vector>

#include "core/types.hpp"

namespace krylith::dissection {

/// A connected subgraph. Its children are what its separator leaves connected, and its own rows are all the others.
/// Node 0 is the whole graph, and a node comes after its parent.
struct TreeNode {
    LocalIndex parent;
    LocalIndex weight;  ///< with its descendants
};

struct TreeLayout {
    std::vector<LocalIndex> firsts;  ///< for each node, where its own rows begin
    std::vector<LocalIndex> blocks;  ///< as Dissection::tree
};

/// Folds the tree into a complete binary one. Below that, each node follows its descendants.
TreeLayout lay_out(const std::vector<TreeNode>& nodes, int levels);

}  // namespace krylith::dissection
