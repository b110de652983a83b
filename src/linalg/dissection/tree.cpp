#include "linalg/dissection/tree.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <span>

namespace krylith::dissection {
namespace {

/// Nodes of which none is coupled to another.
using Forest = std::vector<LocalIndex>;

class Folding {
public:
    explicit Folding(const std::vector<TreeNode>& nodes)
        : nodes_(nodes),
          offsets_(nodes.size() + 1),
          children_(nodes.size()),
          own_(nodes.size()),
          firsts_(nodes.size()) {
        for (std::size_t node = 0; node < nodes.size(); ++node) {
            own_[node] += nodes[node].weight;
            if (node == 0) continue;
            own_[nodes[node].parent] -= nodes[node].weight;
            ++offsets_[nodes[node].parent];
        }
        std::partial_sum(offsets_.begin(), offsets_.end(), offsets_.begin());
        for (auto node = static_cast<LocalIndex>(nodes.size()) - 1; node > 0; --node) {
            children_[--offsets_[nodes[node].parent]] = node;
        }
    }

    TreeLayout fold(int levels) && {
        std::vector<Forest> forests{{0}};
        std::vector<std::vector<Forest>> separators;
        for (int level = 1; level < levels; ++level) {
            std::vector<Forest> halves;
            separators.emplace_back();
            for (Forest& forest : forests) {
                separators.back().push_back(take_separator(forest));
                for (Forest& half : halve(forest)) halves.push_back(std::move(half));
            }
            forests = std::move(halves);
        }

        std::vector<LocalIndex> blocks;
        const auto place_blocks = [&](const std::vector<Forest>& level, const auto& place) {
            for (const Forest& block : level) {
                const LocalIndex first = next_;
                for (const LocalIndex node : block) place(node);
                blocks.push_back(next_ - first);
            }
        };
        place_blocks(forests, [&](LocalIndex node) { place_subtree(node); });
        for (; !separators.empty(); separators.pop_back()) {
            place_blocks(separators.back(), [&](LocalIndex node) { place_own_rows(node); });
        }
        return {std::move(firsts_), std::move(blocks)};
    }

private:
    [[nodiscard]] std::span<const LocalIndex> children(LocalIndex node) const {
        return {children_.data() + offsets_[node], children_.data() + offsets_[node + 1]};
    }

    /// Replaces trees by their children while one is too heavy for the forest to be halved. Returns them in the order
    /// of their elimination.
    Forest take_separator(Forest& forest) const {
        Forest separator;
        for (bool cut = false; !forest.empty();) {
            Index whole = 0;
            for (const LocalIndex node : forest) whole += nodes_[node].weight;
            const auto heaviest = std::ranges::max_element(forest, {}, [&](LocalIndex n) { return nodes_[n].weight; });
            const LocalIndex node = *heaviest;
            if (nodes_[node].weight <= (cut ? 0.9 : 0.7) * static_cast<double>(whole)) break;
            // The whole graph's own rows are the hubs, which belong to the root even if nothing else is left.
            if (children(node).empty() && node != 0) break;
            forest.erase(heaviest);
            forest.insert(forest.end(), children(node).begin(), children(node).end());
            separator.insert(separator.begin(), node);
            cut = node != 0;
        }
        return separator;
    }

    /// The heavy trees go first, each to the lighter half.
    std::array<Forest, 2> halve(Forest& forest) const {
        const auto light = std::stable_partition(forest.begin(), forest.end(),
                                                 [&](LocalIndex node) { return !children(node).empty(); });
        std::stable_sort(forest.begin(), light,
                         [&](LocalIndex a, LocalIndex b) { return nodes_[a].weight > nodes_[b].weight; });
        std::array<Forest, 2> halves;
        std::array<Index, 2> weights{};
        for (const LocalIndex node : forest) {
            const int half = weights[1] < weights[0] ? 1 : 0;
            halves[half].push_back(node);
            weights[half] += nodes_[node].weight;
        }
        return halves;
    }

    void place_own_rows(LocalIndex node) {
        firsts_[node] = next_;
        next_ += own_[node];
    }

    void place_subtree(LocalIndex node) {
        for (const LocalIndex child : children(node)) place_subtree(child);
        place_own_rows(node);
    }

    const std::vector<TreeNode>& nodes_;
    std::vector<LocalIndex> offsets_;
    std::vector<LocalIndex> children_;
    std::vector<LocalIndex> own_;
    std::vector<LocalIndex> firsts_;
    LocalIndex next_ = 0;
};

}  // namespace

TreeLayout lay_out(const std::vector<TreeNode>& nodes, int levels) { return Folding(nodes).fold(levels); }

}  // namespace krylith::dissection
