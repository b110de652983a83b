#pragma once

#include "linalg/dissection/graph.hpp"

namespace krylith::dissection {

/// The distances of up to 32 searches: that of vertex v in search k is at v * vertex_stride + k * search_stride.
struct Distances {
    std::uint16_t* values;
    Index vertex_stride;
    Index search_stride;
};

/// Breadth-first searches within the parts, all at once. Bit k of `sources` marks where search k starts; they are used
/// up. Distances beyond `farthest` are left as they were. Waits if that is far.
void search(Device& device, const GraphView& graph, const Parts& parts, Buffer<std::uint32_t> sources, int farthest,
            const Distances& distances);

}  // namespace krylith::dissection
