#pragma once

#include "linalg/dissection/cuts.hpp"

namespace krylith::dissection {

/// Finds a separator of each part, depth after depth, with the effort that a depth is worth.
class SeparatorSearch {
public:
    SeparatorSearch(Device& device, const GraphView& graph) : device_(device), graph_(graph) {}

    /// The side of each vertex, which is zero in a separator. Waits.
    Buffer<std::int8_t> next_depth(const Parts& parts);

private:
    [[nodiscard]] Cuts with_level_sets(const Parts& parts, int level_sets, int other_tries) const;

    Device& device_;
    GraphView graph_;
    Landmarks landmarks_;
    int depth_ = 0;
    bool coarsening_pays_ = false;
};

}  // namespace krylith::dissection
