#pragma once

#include <vector>

#include "linalg/dissection/graph.hpp"

namespace krylith::dissection {

struct Component {
    LocalIndex part;  ///< that it lies in
    LocalIndex vertices;
    LocalIndex weight;
};

struct Components {
    Buffer<LocalIndex> of;  ///< for each vertex; negative for one of no part or of a separator
    std::vector<Component> list;
};

/// What is left connected of the parts without the vertices whose side is zero, in the order of their first vertices.
/// Waits.
Components find_components(Device& device, const GraphView& graph, const LocalIndex* part_of, const std::int8_t* sides);

}  // namespace krylith::dissection
