#pragma once

#include "linalg/dissection/graph.hpp"

namespace krylith::dissection {

/// A group's weight, and the most neighbours that it can have.
struct MeasureGroups {
    GraphView graph;
    const LocalIndex* groups;
    LocalIndex* weights;
    Index* room;

    KRYLITH_HD void operator()(Index v) const {
        if (groups[v] < 0) return;
        add_shared(weights + groups[v], graph.weights[v]);
        add_shared(room + groups[v], graph.degree(v));
    }
};

/// A hash table of neighbours for each group.
struct NeighbourTables {
    struct Slot {
        LocalIndex successor;  ///< the neighbour plus one, so that zero is a free slot
        LocalIndex tie;
    };
    const Index* offsets;
    Slot* slots;

    /// Returns whether the neighbour is new.
    [[nodiscard]] KRYLITH_HD bool add(LocalIndex group, LocalIndex neighbour, LocalIndex tie) const {
        const Index first = offsets[group];
        const Index end = offsets[group + 1];
        const std::uint64_t hash = static_cast<std::uint32_t>(neighbour) * 0x9e3779b9U;
        for (Index at = first + static_cast<Index>(hash * (end - first) >> 32U);; at = at + 1 < end ? at + 1 : first) {
            const LocalIndex held = replace_shared(&slots[at].successor, 0, neighbour + 1);
            if (held != 0 && held != neighbour + 1) continue;
            add_shared(&slots[at].tie, tie);
            return held == 0;
        }
    }
};

struct JoinGroups {
    GraphView graph;
    const LocalIndex* groups;
    NeighbourTables tables;
    Index* degrees;

    KRYLITH_HD void operator()(Index run) const {
        LocalIndex from = -1;
        LocalIndex to = -1;
        LocalIndex tie = 0;
        const auto flush = [&] {
            if (from >= 0 && to >= 0 && from != to && tables.add(from, to, tie)) take_ticket(degrees + from);
        };
        visit_edges(graph, run, [&](LocalIndex v, Index edge) {
            const LocalIndex other = groups[graph.neighbours[edge]];
            if (groups[v] != from || other != to) {
                flush();
                from = groups[v];
                to = other;
                tie = 0;
            }
            tie += graph.tie(edge);
        });
        flush();
    }
};

struct PackTables {
    NeighbourTables tables;
    const Index* offsets;
    std::uint64_t* keys;

    KRYLITH_HD void operator()(Index group) const {
        Index edge = offsets[group];
        const Index end = tables.offsets[group + 1];
        for (Index at = tables.offsets[group]; at < end; ++at) {
            const NeighbourTables::Slot slot = tables.slots[at];
            if (slot.successor != 0) keys[edge++] = pair_key(slot.successor - 1, slot.tie & 0x7fffffff);
        }
    }
};

struct UnpackEdges {
    const std::uint64_t* keys;
    LocalIndex* neighbours;
    LocalIndex* ties;  ///< may be null

    KRYLITH_HD void operator()(Index edge) const {
        neighbours[edge] = first_of(static_cast<Index>(keys[edge]));
        if (ties != nullptr) ties[edge] = second_of(static_cast<Index>(keys[edge]));
    }
};

}  // namespace krylith::dissection
