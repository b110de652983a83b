// All subgraphs of a depth are cut in the same launches. The tree is made of the components that the separators leave,
// so it is right however poor they are.

#include "linalg/dissection/dissection.hpp"

#include "linalg/dissection/components.hpp"
#include "linalg/dissection/compression.hpp"
#include "linalg/dissection/dissection_kernels.hpp"
#include "linalg/dissection/leaves.hpp"
#include "linalg/dissection/separators.hpp"
#include "linalg/dissection/tree.hpp"

namespace krylith {
namespace dissection {
namespace {

/// The tree as far as it has grown, and the parts that are still to be cut.
class GrowingTree {
public:
    GrowingTree(Device& device, const GraphView& graph, LocalIndex weight)
        : device_(device),
          graph_(graph),
          part_of_(device, graph.count),
          node_of_(device, graph.count),
          nodes_{{-1, weight}},
          is_leaf_{0},
          node_of_part_{0} {
        device.run(graph.count, StartParts{graph.weights, part_of_.data(), node_of_.data()});
        grow(filled<std::int8_t>(device, graph.count, 1));
    }

    /// Takes out the vertices whose side is zero. A part that loses none is given up, as a clique must be.
    void grow(const Buffer<std::int8_t>& sides) {
        const Components components = find_components(device_, graph_, part_of_.data(), sides.data());
        const auto first_node = static_cast<LocalIndex>(nodes_.size());
        const std::vector<LocalIndex> parents = std::exchange(node_of_part_, {});
        std::vector<LocalIndex> part_of_component;
        std::vector<LocalIndex> weights;
        for (const Component& component : components.list) {
            const LocalIndex parent = parents[component.part];
            const bool small = component.vertices <= leaf_vertices;
            const bool goes_on = !small && (parent == 0 || component.weight < nodes_[parent].weight);
            part_of_component.push_back(goes_on ? static_cast<LocalIndex>(weights.size()) : -1);
            if (goes_on) {
                node_of_part_.push_back(static_cast<LocalIndex>(nodes_.size()));
                weights.push_back(component.weight);
            }
            nodes_.push_back({parent, component.weight});
            is_leaf_.push_back(small ? 1 : 0);
        }
        part_weights_ = {device_, weights};
        const Buffer<LocalIndex> new_parts(device_, part_of_component);
        device_.run(graph_.count, AdoptComponents{components.of.data(), new_parts.data(), first_node, part_of_.data(),
                                                  node_of_.data()});
    }

    [[nodiscard]] Parts parts() const {
        return {part_of_.data(), part_weights_.data(), static_cast<LocalIndex>(node_of_part_.size())};
    }
    [[nodiscard]] const LocalIndex* node_of() const { return node_of_.data(); }
    [[nodiscard]] const std::vector<TreeNode>& nodes() const { return nodes_; }
    [[nodiscard]] const std::vector<std::uint8_t>& is_leaf() const { return is_leaf_; }

private:
    Device& device_;
    GraphView graph_;
    Buffer<LocalIndex> part_of_;
    Buffer<LocalIndex> node_of_;
    Buffer<LocalIndex> part_weights_;
    std::vector<TreeNode> nodes_;
    std::vector<std::uint8_t> is_leaf_;
    std::vector<LocalIndex> node_of_part_;
};

void cut_all_parts(Device& device, const GraphView& graph, GrowingTree& tree) {
    // Only a graph without small separators, which fills in anyway, is this deep.
    constexpr int most_depths = 48;
    SeparatorSearch search(device, graph);
    for (int depth = 0; depth < most_depths && tree.parts().count > 0; ++depth) {
        tree.grow(search.next_depth(tree.parts()));
    }
}

}  // namespace
}  // namespace dissection

Dissection dissect(Device& device, const SquarePattern& pattern, int levels) {
    using namespace dissection;
    const Device::Phase phase(device, "nested dissection");
    if (pattern.rows == 0) return {{}, std::vector<LocalIndex>((std::size_t{1} << levels) - 1)};
    const CompressedGraph compressed = compress(device, pattern);
    const GraphView& graph = compressed.graph;
    GrowingTree tree(device, graph, pattern.rows - compressed.isolated);
    cut_all_parts(device, graph, tree);
    const auto ranks = order_leaves(device, graph, tree.node_of(), {device, tree.is_leaf()});

    TreeLayout layout = lay_out(tree.nodes(), levels);
    layout.blocks.front() += compressed.isolated;
    const Buffer<LocalIndex> firsts(device, layout.firsts);
    const Buffer<Index> keys(device, pattern.rows);
    device.run(pattern.rows,
               KeyRows{compressed.vertex_of_row.data(), tree.node_of(), firsts.data(), ranks.data(), keys.data()});
    device.sort_unique(keys.data(), pattern.rows);
    Buffer<LocalIndex> order(device, pattern.rows);
    device.run(pattern.rows, ListRows{keys.data(), order.data()});
    device.wait();
    return {std::move(order), std::move(layout.blocks)};
}

}  // namespace krylith
