#pragma once

#include "linalg/dissection/compression.hpp"

namespace krylith::dissection {

/// At first all vertices with a weight are one part, which is node 0.
struct StartParts {
    const LocalIndex* weights;
    LocalIndex* part_of;
    LocalIndex* node_of;

    KRYLITH_HD void operator()(Index v) const { part_of[v] = node_of[v] = weights[v] > 0 ? 0 : -1; }
};

/// Each component is a new node, and perhaps a new part. A separator's vertices stay in their node.
struct AdoptComponents {
    const LocalIndex* component_of;
    const LocalIndex* part_of_component;
    LocalIndex first_node;
    LocalIndex* part_of;
    LocalIndex* node_of;

    KRYLITH_HD void operator()(Index v) const {
        const LocalIndex component = component_of[v];
        part_of[v] = component < 0 ? -1 : part_of_component[component];
        if (component >= 0) node_of[v] = first_node + component;
    }
};

/// Keys that sort the rows into their order of elimination.
struct KeyRows {
    const LocalIndex* vertex_of_row;
    const LocalIndex* node_of;
    const LocalIndex* firsts;
    const std::uint8_t* ranks;
    Index* keys;

    KRYLITH_HD void operator()(Index row) const {
        const LocalIndex v = vertex_of_row[row];
        const LocalIndex position =
            v == isolated_row ? 0 : 1 + (v == hub_row ? firsts[0] : firsts[node_of[v]] + ranks[v]);
        keys[row] = pair_key(position, static_cast<LocalIndex>(row));
    }
};

struct ListRows {
    const Index* keys;
    LocalIndex* order;

    KRYLITH_HD void operator()(Index i) const { order[i] = second_of(keys[i]); }
};

}  // namespace krylith::dissection
