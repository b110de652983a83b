#pragma once

#include <cstdint>

#include "device/csr_view.hpp"
#include "device/kernel.hpp"
#include "linalg/csr/nodes.hpp"
#include "linalg/sell/stored_matrix.hpp"

namespace krylith::amg {

/// A coupling is strong if it is at least this part of its row's largest.
inline constexpr double strength = 0.25;

template <class T>
struct RowSizes {
    T diagonal = 0;
    double others = 0;   ///< the sum of the magnitudes off the diagonal
    double largest = 0;  ///< of those
    int length = 0;

    KRYLITH_HD RowSizes(CsrView<T> a, Index row) {
        for (Index k = a.offsets[row], end = a.offsets[row + 1]; k < end; ++k) add(a.columns[k] == row, a.values[k]);
    }
    KRYLITH_HD RowSizes(const StoredMatrix<T>& a, const StoredRow& entries) {
        a.each_nonzero(entries, [&](LocalIndex column, T value) { add(column == entries.row, value); });
    }

    KRYLITH_HD void add(bool on_diagonal, T value) {
        const double size = on_diagonal ? 0 : magnitude(value);
        if (on_diagonal) diagonal = value;
        others += size;
        raise_to(largest, size);
        ++length;
    }

    [[nodiscard]] KRYLITH_HD bool is_strong(T value) const { return magnitude(value) >= strength * largest; }
    /// A smoother alone solves for such a row, as for a boundary condition, so it needs no coarse unknown.
    [[nodiscard]] KRYLITH_HD bool is_dominant() const { return others <= 0.2 * magnitude(diagonal); }
};

/// A node's standing in the search for roots, above a random priority. The highest key wins.
using Key = std::uint32_t;
inline constexpr Key beaten = 0;
inline constexpr Key solitary = 1;  ///< an aggregate that no other node joins
inline constexpr Key undecided = 1U << 30U;
inline constexpr Key root = 2U << 30U;

/// The strong couplings between a rank's own nodes. Each node's list lies where the values of its row do.
struct Neighbours {
    StoredRows stored;
    LocalIndex* counts;
    LocalIndex* nodes;

    /// Calls visit(items[neighbour]) for each, in order.
    template <class X, class Visit>
    KRYLITH_HD void each(Index node, const X* items, const Visit& visit) const {
        constexpr int batch = 6;
        const int count = counts[node];
        const StoredRow places = stored.entries(node);
        for (int first = 0; first < count; first += batch) {
            X found[batch];
            KRYLITH_UNROLL
            for (int k = 0; k < batch; ++k) found[k] = items[nodes[places.position(std::min(first + k, count - 1))]];
            KRYLITH_UNROLL
            for (int k = 0; k < batch; ++k) {
                if (first + k < count) visit(found[k]);
            }
        }
    }

    [[nodiscard]] KRYLITH_HD Key highest(const Key* keys, Index node) const {
        Key key = keys[node];
        each(node, keys, [&](Key other) { key = other > key ? other : key; });
        return key;
    }
};

/// Lists each node's strong neighbours, and draws its key. A hub lists none: through it, much of the graph would be
/// within two steps of one root.
template <class T>
struct FindNeighbours {
    StoredMatrix<T> a;
    Index hub_length;
    Index dense_length;
    Key* keys;
    Neighbours graph;

    KRYLITH_HD void operator()(Index node) const {
        const StoredRow entries = a.rows.entries(node);
        const RowSizes<T> sizes(a, entries);
        if (sizes.length > hub_length || sizes.is_dominant()) {
            graph.counts[node] = 0;
            keys[node] = sizes.is_dominant() ? beaten : sizes.length > dense_length ? solitary : root;
            return;
        }
        LocalIndex count = 0;
        a.each_nonzero(entries, [&](LocalIndex other, T value) {
            if (other != node && other < a.rows.rows && sizes.is_strong(value))
                graph.nodes[entries.position(count++)] = other;
        });
        graph.counts[node] = count;
        keys[node] = undecided | static_cast<Key>(scramble(node) >> 34U);
    }
};

/// The highest key within one step. Once that is a root's, or all are beaten, it cannot change.
struct LookAround {
    Neighbours graph;
    const Key* keys;
    Key* nearby;
    bool first;

    KRYLITH_HD void operator()(Index node) const {
        if (first || (nearby[node] > beaten && nearby[node] < root)) nearby[node] = graph.highest(keys, node);
    }
};

/// A node becomes a root if it has the highest key within two steps, and is beaten if a root has.
struct Contest {
    using Sums = double;
    Neighbours graph;
    const Key* nearby;
    Key* keys;
    bool first;

    KRYLITH_HD void operator()(Index node, Sums& still_undecided) const {
        const Key own = keys[node];
        if (own < undecided || own >= root) return;
        // In the first round, only hubs are roots. So few nodes can be beaten that only those that may win look
        // further.
        const Key near = nearby[node];
        const Key highest = near >= root || (first && near != own) ? near : graph.highest(nearby, node);
        keys[node] = highest >= root ? beaten : highest == own ? own - undecided + root : own;
        still_undecided += highest < root && highest != own ? 1 : 0;
    }
};

struct MarkRoots {
    const Key* keys;
    Index* marks;
    KRYLITH_HD void operator()(Index node) const { marks[node] = keys[node] >= root || keys[node] == solitary ? 1 : 0; }
};

/// Hides the number of a solitary node's aggregate below -1, which stands for none, and brings it back.
KRYLITH_HD LocalIndex flip_hidden(LocalIndex aggregate) { return -2 - aggregate; }

struct FoundAggregates {
    const Key* keys;
    const Index* roots_before;
    LocalIndex* aggregates;

    KRYLITH_HD void operator()(Index node) const {
        const auto number = static_cast<LocalIndex>(roots_before[node]);
        aggregates[node] = roots_before[node + 1] == number ? -1
                           : keys[node] == solitary         ? flip_hidden(number)
                                                            : number;
    }
};

/// A node without an aggregate joins the one that most of its neighbours are in.
struct JoinNeighbours {
    Neighbours graph;
    const LocalIndex* before;
    LocalIndex* after;
    bool last;

    KRYLITH_HD void operator()(Index node) const {
        LocalIndex choice = before[node];
        if (choice == -1) {
            // Boyer and Moore's vote finds a majority, if there is one, in a single pass.
            int lead = 0;
            graph.each(node, before, [&](LocalIndex vote) {
                if (vote < 0) return;
                if (lead == 0) choice = vote;
                lead += vote == choice ? 1 : -1;
            });
        }
        after[node] = last && choice < -1 ? flip_hidden(choice) : choice;
    }
};

/// Over rows and one more: the matrix that sums each node's columns.
struct ColumnsToNodes {
    Nodes nodes;
    const LocalIndex* of_ghosts;
    Index columns;
    Index* offsets;
    CsrView<double> to_nodes;

    KRYLITH_HD void operator()(Index column) const {
        offsets[column] = column;
        if (column == columns) return;
        to_nodes.columns[column] =
            column < nodes.rows ? static_cast<LocalIndex>(nodes.of(column)) : of_ghosts[column - nodes.rows];
        to_nodes.values[column] = 1;
    }
};

/// Over rows. Magnitudes in units that are the same for every unknown of a node.
template <class T>
struct RelativeMagnitudes {
    CsrView<T> a;
    double* magnitudes;

    KRYLITH_HD void operator()(Index row) const {
        const RowSizes<T> sizes(a, row);
        const double total = sizes.others + magnitude(sizes.diagonal);
        for (Index k = a.offsets[row]; k < a.offsets[row + 1]; ++k) {
            magnitudes[k] = total > 0 ? magnitude(a.values[k]) / total : 0;
        }
    }
};

}  // namespace krylith::amg
