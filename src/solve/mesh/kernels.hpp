#pragma once

#include "linalg/partitioner/ghosts_kernels.hpp"
#include "linalg/sell/stored_rows.hpp"

namespace krylith::mesh {

using partitioner::Numbering;

inline constexpr int most_dimensions = 3;

/// Zero along the axes that the coordinates lack.
struct Point {
    double at[most_dimensions];
};

/// A row of the gradient.
struct Edge {
    Index ends[2];  ///< the vertices that it has, and then -1
    double values[2];

    [[nodiscard]] KRYLITH_HD int length() const { return ends[0] < 0 ? 0 : ends[1] < 0 ? 1 : 2; }
};

/// Over references to items, of which `items` has this rank's own and then its ghosts.
template <class Item>
struct LookUpItems {
    Numbering numbering;
    const Item* items;
    const Index* references;
    Item* found;
    KRYLITH_HD void operator()(Index k) const { found[k] = items[numbering(references[k])]; }
};

/// Over a rank's share of the nodes. It finds how far from the end the first is that is not finite.
struct ReadPoints {
    using Maxima = double;
    const double* coordinates;
    int dimensions;
    Index count;
    Point* points;

    KRYLITH_HD void operator()(Index i, Maxima& fault) const {
        for (int axis = 0; axis < most_dimensions; ++axis) {
            points[i].at[axis] = axis < dimensions ? coordinates[i * dimensions + axis] : 0;
            if (!is_finite(points[i].at[axis])) raise_to(fault, static_cast<double>(count - i));
        }
    }
};

/// Over points. Sums their offsets from one place, or the sizes of those.
struct SumOffsets {
    using Sums = Point;
    const Point* points;
    Point from;
    bool sizes;

    KRYLITH_HD void operator()(Index i, Sums& sums) const {
        for (int axis = 0; axis < most_dimensions; ++axis) {
            const double offset = points[i].at[axis] - from.at[axis];
            sums.at[axis] += sizes ? magnitude(offset) : offset;
        }
    }
};

/// Over points.
struct CopyAxis {
    const Point* points;
    int axis;
    double* column;
    KRYLITH_HD void operator()(Index i) const { column[i] = points[i].at[axis]; }
};

/// An order of the unknowns: from `first_row` on, `run` nodes have their first component, then their second, and so on.
struct UnknownOrder {
    Index first_row;
    Index run;  ///< 1 if they come node by node
    Index per_node;
};

/// Over the user's rows. The labels count node by node. They are scalars, so that they can travel as a vector does.
template <class T>
struct LabelUnknowns {
    UnknownOrder order;
    Index first_row;
    T* labels;

    KRYLITH_HD void operator()(Index i) const {
        const Index row = first_row + i - order.first_row;
        const Index within = row % (order.run * order.per_node);
        const Index label = order.first_row + row - within + within % order.run * order.per_node + within / order.run;
        labels[i] = T{static_cast<double>(label)};
    }
};

/// Over our rows.
template <class T>
struct ReadLabels {
    const T* labels;
    Index per_node;
    Index* nodes;
    LocalIndex* components;

    KRYLITH_HD void operator()(Index i) const {
        const auto label = static_cast<Index>(real(labels[i]));
        nodes[i] = label / per_node;
        components[i] = static_cast<LocalIndex>(label % per_node);
    }
};

/// Sums over pairs of points.
struct Distances {
    Point along;
    double pairs;

    KRYLITH_HD void add(const Point& a, const Point& b) {
        for (int axis = 0; axis < most_dimensions; ++axis) along.at[axis] += magnitude(a.at[axis] - b.at[axis]);
        pairs += 1;
    }
};

/// Sums over pairs of edges that have both their vertices.
struct Meetings {
    double met;  ///< at a vertex
    double pairs;

    KRYLITH_HD void add(const Edge& a, const Edge& b) {
        if (a.length() < 2 || b.length() < 2) return;
        const bool meet =
            a.ends[0] == b.ends[0] || a.ends[0] == b.ends[1] || a.ends[1] == b.ends[0] || a.ends[1] == b.ends[1];
        met += meet ? 1 : 0;
        pairs += 1;
    }
};

/// Over every `stride`th row. Adds up the pairs of items that the matrix couples; `items` has one for each column.
template <class T, class Item, class Tally>
struct SampleCouplings {
    using Sums = Tally;
    static constexpr Index longest = 512;  ///< a longer row is a constraint, and tells nothing of the mesh
    StoredRows stored;
    const T* values;
    Index stride;
    const Item* items;

    KRYLITH_HD void operator()(Index sample, Sums& sums) const {
        const Index row = sample * stride;
        const StoredRow entries = stored.entries(row);
        if (entries.width > longest) return;
        for (Index k = 0; k < entries.width; ++k) {
            const LocalIndex column = entries.column(k);
            if (column != row && magnitude(values[entries.position(k)]) > 0) sums.add(items[row], items[column]);
        }
    }
};

/// Over the rows of the gradient.
struct MeasureEdges {
    using Sums = Distances;
    const Index* offsets;
    const LocalIndex* columns;
    const Point* points;

    KRYLITH_HD void operator()(Index row, Sums& sums) const {
        const Index first = offsets[row];
        if (offsets[row + 1] - first == 2) sums.add(points[columns[first]], points[columns[first + 1]]);
    }
};

/// Over a rank's share of the gradient's rows. Zeros are left out, and repeated entries summed.
struct ReadEdges {
    /// How far from the end the first row with each fault is.
    struct Maxima {
        double out_of_range;
        double not_finite;
        double too_long;
        double unbalanced;
    };
    const Index* offsets;
    const Index* columns;
    const double* values;
    Index rows;
    Index vertices;
    Edge* edges;

    KRYLITH_HD void operator()(Index row, Maxima& faults) const {
        const auto from_end = static_cast<double>(rows - row);
        Edge edge{{-1, -1}, {0, 0}};
        for (Index k = offsets[row]; k < offsets[row + 1]; ++k) {
            if (columns[k] < 0 || columns[k] >= vertices) return raise_to(faults.out_of_range, from_end);
            if (values[k] == 0) continue;
            const int end = edge.ends[0] < 0 || edge.ends[0] == columns[k] ? 0 : 1;
            if (edge.ends[end] >= 0 && edge.ends[end] != columns[k]) return raise_to(faults.too_long, from_end);
            edge.ends[end] = columns[k];
            edge.values[end] += values[k];
            if (!is_finite(edge.values[end])) return raise_to(faults.not_finite, from_end);
        }
        if (edge.values[1] == 0) edge.ends[1] = -1;
        if (edge.values[0] == 0) edge = {{edge.ends[1], -1}, {edge.values[1], 0}};
        edges[row] = edge;
        // A file in single precision leaves this much.
        if (edge.length() == 2 && magnitude(edge.values[0] + edge.values[1]) > 1e-5 * magnitude(edge.values[0]))
            raise_to(faults.unbalanced, from_end);
    }
};

/// Over edges.
struct CountEnds {
    const Edge* edges;
    Index* lengths;
    KRYLITH_HD void operator()(Index row) const { lengths[row] = edges[row].length(); }
};

/// Over edges.
template <class T>
struct ListEnds {
    const Edge* edges;
    const Index* offsets;
    Index* vertices;
    T* values;

    KRYLITH_HD void operator()(Index row) const {
        for (int end = 0; end < edges[row].length(); ++end) {
            vertices[offsets[row] + end] = edges[row].ends[end];
            values[offsets[row] + end] = T{edges[row].values[end]};
        }
    }
};

/// What one rank's edges have to do with a vertex. It starts as zeros.
struct Use {
    Index ends;
    double first;  ///< how far the first of them is from the last end of all, from 1
};

/// Over the ends of the edges.
struct TallyUses {
    Numbering numbering;
    const Index* vertices;
    Index count;
    Use* uses;

    KRYLITH_HD void operator()(Index k) const {
        Use& use = uses[numbering(vertices[k])];
        take_ticket(&use.ends);
        raise_shared(&use.first, static_cast<double>(count - k));
    }
};

/// The ranks bid for the vertices, and the highest bid is that of the lowest rank with the most edges there.
struct Auction {
    const Use* uses;
    double* bids;
    int rank;
    int ranks;
    Index ends;
    bool by_first_use;  ///< whether a rank orders its vertices so, and not as the user did

    [[nodiscard]] KRYLITH_HD double bid(Index vertex) const {
        return uses[vertex].ends > 0 ? static_cast<double>(uses[vertex].ends * ranks - rank) : 0;
    }
    [[nodiscard]] KRYLITH_HD bool won(Index vertex) const { return bids[vertex] > 0 && bids[vertex] == bid(vertex); }
    [[nodiscard]] KRYLITH_HD Index first_end(Index vertex) const {
        return ends - static_cast<Index>(uses[vertex].first);
    }
    [[nodiscard]] KRYLITH_HD Index position(Index vertex) const { return by_first_use ? first_end(vertex) : vertex; }
};

/// This and the next two run over the vertices that a rank knows.
struct PlaceBids {
    Auction auction;
    KRYLITH_HD void operator()(Index vertex) const { auction.bids[vertex] = auction.bid(vertex); }
};

struct MarkWon {
    Auction auction;
    Index* marks;

    KRYLITH_HD void operator()(Index vertex) const {
        if (auction.won(vertex)) marks[auction.position(vertex)] = 1;
    }
};

struct NumberWon {
    Auction auction;
    const Index* won_before;  ///< each position
    Index first_number;
    const Index* vertices;  ///< of each end, as the user numbers them
    double* numbers;        ///< ours, or 0 if another rank has won
    Index* given_numbers;   ///< of those that this one has

    KRYLITH_HD void operator()(Index vertex) const {
        numbers[vertex] = 0;
        if (!auction.won(vertex)) return;
        const Index own = won_before[auction.position(vertex)];
        numbers[vertex] = static_cast<double>(first_number + own);
        given_numbers[own] = vertices[auction.first_end(vertex)];
    }
};

/// Over values that have come back from the ghosts.
struct RaiseOwn {
    const double* arrived;
    const LocalIndex* items;
    double* values;
    KRYLITH_HD void operator()(Index k) const { raise_shared(values + items[k], arrived[k]); }
};

/// Over the ends of the edges.
struct RenumberEnds {
    Numbering numbering;
    const double* numbers;
    const Index* vertices;
    LocalIndex* columns;

    KRYLITH_HD void operator()(Index k) const { columns[k] = static_cast<LocalIndex>(numbers[numbering(vertices[k])]); }
};

}  // namespace krylith::mesh
