#pragma once

#include "linalg/dissection/search.hpp"

namespace krylith::dissection {

/// One level of the searches. Those that have newly arrived at a vertex go on to its neighbours.
struct SpreadSearches {
    GraphView graph;
    const LocalIndex* part_of;
    std::uint32_t* arriving;
    std::uint32_t* next;  ///< null on the last level
    std::uint32_t* seen;
    Distances distances;
    int level;
    int* alive;  ///< set if any search goes on; may be null

    KRYLITH_HD void operator()(Index v) const {
        if (arriving[v] == 0) return;
        const std::uint32_t fresh = arriving[v] & ~seen[v];
        arriving[v] = 0;
        if (fresh == 0 || part_of[v] < 0) return;
        seen[v] |= fresh;
        for (std::uint32_t bits = fresh; bits != 0; bits &= bits - 1) {
            distances.values[v * distances.vertex_stride + lowest_bit(bits) * distances.search_stride] =
                static_cast<std::uint16_t>(level);
        }
        if (next == nullptr) return;
        if (alive != nullptr) store_shared(alive, 1);
        const Index end = graph.offsets[v + 1];
        for (Index edge = graph.offsets[v]; edge < end; ++edge) send_bits(next + graph.neighbours[edge], fresh);
    }
};

}  // namespace krylith::dissection
