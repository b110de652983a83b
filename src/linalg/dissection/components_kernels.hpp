#pragma once

// Union and find without locks. A vertex only ever points to a lower one of its component, so whatever the order of the
// threads, the root of a component ends up as its first vertex.

#include "linalg/dissection/components.hpp"

namespace krylith::dissection {

struct StartForest {
    GraphView graph;
    const LocalIndex* part_of;
    const std::int8_t* sides;
    LocalIndex* parents;

    KRYLITH_HD void operator()(Index v) const {
        auto parent = static_cast<LocalIndex>(remains(v) ? v : -1);
        for (Index edge = graph.offsets[v]; edge < graph.offsets[v + 1] && graph.neighbours[edge] < parent; ++edge) {
            if (remains(graph.neighbours[edge])) parent = graph.neighbours[edge];
        }
        parents[v] = parent;
    }

    [[nodiscard]] KRYLITH_HD bool remains(Index v) const { return part_of[v] >= 0 && sides[v] != 0; }
};

/// Halves the path on its way.
KRYLITH_HD LocalIndex find_root(LocalIndex* parents, LocalIndex v) {
    for (LocalIndex parent = load_shared(parents + v); parent != v;) {
        const LocalIndex above = load_shared(parents + parent);
        if (above != parent) store_shared(parents + v, above);
        v = parent;
        parent = above;
    }
    return v;
}

/// Finds the root of each vertex, and marks the roots.
struct FindRoots {
    LocalIndex* parents;
    LocalIndex* roots;
    Index* is_root;

    KRYLITH_HD void operator()(Index v) const {
        const LocalIndex root = load_shared(parents + v) < 0 ? -1 : find_root(parents, static_cast<LocalIndex>(v));
        roots[v] = root;
        is_root[v] = root == v ? 1 : 0;
    }
};

/// Most edges lie within one of the first trees, and cost only a look at `trees`.
struct UniteTrees {
    GraphView graph;
    const LocalIndex* trees;
    LocalIndex* parents;

    KRYLITH_HD void operator()(Index v) const {
        const LocalIndex own = trees[v];
        if (own < 0) return;
        LocalIndex latest = own;
        const Index end = graph.offsets[v + 1];
        for (Index edge = graph.offsets[v]; edge < end; ++edge) {
            const LocalIndex other = trees[graph.neighbours[edge]];
            if (other < 0 || other >= own || other == latest) continue;
            unite(own, other);
            latest = other;
        }
    }

    KRYLITH_HD void unite(LocalIndex a, LocalIndex b) const {
        for (;;) {
            a = find_root(parents, a);
            b = find_root(parents, b);
            if (a == b) return;
            const LocalIndex higher = a > b ? a : b;
            if (replace_shared(parents + higher, higher, a > b ? b : a) == higher) return;
        }
    }
};

/// Turns each vertex's root into the number of its component.
struct MeasureComponents {
    GraphView graph;
    const LocalIndex* part_of;
    const Index* numbers;
    LocalIndex* roots;
    LocalIndex* parts;
    LocalIndex* vertices;
    LocalIndex* weights;

    KRYLITH_HD void operator()(Index run) const {
        Tally count(vertices);
        Tally weigh(weights);
        for (Index v = run * run_length; v < end_of_run(run, graph.count); ++v) {
            if (roots[v] < 0) continue;
            const Index component = numbers[roots[v]];
            if (roots[v] == v) parts[component] = part_of[v];
            roots[v] = static_cast<LocalIndex>(component);
            count.add(component, 1);
            weigh.add(component, graph.weights[v]);
        }
    }
};

}  // namespace krylith::dissection
