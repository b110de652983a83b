#pragma once

#include "precond/maxwell/gradient_kernels.hpp"

namespace krylith::maxwell {

/// A coarse level's gradient, from two columns with the head and the tail of each edge.
struct CoarseGradientRows {
    Block<double> ends;
    KRYLITH_HD void operator()(Index edge, Emit<double>& emit) const {
        emit(static_cast<Index>(ends(edge, 0)), 1);
        if (ends(edge, 1) != ends(edge, 0)) emit(static_cast<Index>(ends(edge, 1)), -1);
    }
};

struct NumberAggregates {
    LocalIndex first;
    LocalIndex* aggregates;
    KRYLITH_HD void operator()(Index vertex) const { aggregates[vertex] += aggregates[vertex] >= 0 ? first : 0; }
};

/// The coarse edge that a fine one is part of. It runs to the lower of two aggregates from the higher. One with a
/// single end has that for both.
struct CoarseEdge {
    LocalIndex lower = -1;  ///< stays so for an edge within an aggregate
    LocalIndex higher = -1;
    double weight = 0;

    KRYLITH_HD explicit CoarseEdge(const Ends& ends) {
        if (ends.head == ends.tail) return;
        const bool along = ends.tail < 0 || (ends.head >= 0 && ends.head < ends.tail);
        lower = along ? ends.head : ends.tail;
        higher = ends.head > ends.tail ? ends.head : ends.tail;
        weight = along ? ends.weight : -ends.weight;
    }
};

/// Edges by aggregates, with a one at either end of each coarse edge.
struct CoarseEndRows {
    const Ends* ends;
    bool lower;
    KRYLITH_HD void operator()(Index edge, Emit<double>& emit) const {
        const CoarseEdge coarse(ends[edge]);
        if (coarse.lower >= 0) emit(lower ? coarse.lower : coarse.higher, 1);
    }
};

/// Over aggregates. Each entry of `pairs`, whose columns are global, is a coarse edge, and takes its number as value.
struct NumberCoarseEdges {
    CsrView<double> pairs;
    Index first_aggregate;
    Index first_edge;
    Block<double> ends;

    KRYLITH_HD void operator()(Index aggregate) const {
        for (Index k = pairs.offsets[aggregate]; k < pairs.offsets[aggregate + 1]; ++k) {
            pairs.values[k] = static_cast<double>(first_edge + k);
            ends(k, 0) = static_cast<double>(first_aggregate + aggregate);
            ends(k, 1) = pairs.columns[k];
        }
    }
};

/// `pairs` has a row for each local column of `lower`.
struct TentativeEdgeRows {
    const Ends* ends;
    CsrView<double> lower;
    CsrView<double> pairs;

    KRYLITH_HD void operator()(Index edge, Emit<double>& emit) const {
        const CoarseEdge coarse(ends[edge]);
        if (coarse.lower < 0) return;
        const LocalIndex row = lower.columns[lower.offsets[edge]];
        for (Index k = pairs.offsets[row]; k < pairs.offsets[row + 1]; ++k) {
            if (pairs.columns[k] == coarse.higher) emit(static_cast<Index>(pairs.values[k]), coarse.weight);
        }
    }
};

/// I - W A
struct JacobiRows {
    CsrView<double> a;
    const double* weights;

    KRYLITH_HD void operator()(Index row, Emit<double>& emit) const {
        for (Index k = a.offsets[row]; k < a.offsets[row + 1]; ++k) {
            emit(a.columns[k], (a.columns[k] == row ? 1 : 0) - weights[row] * a.values[k]);
        }
    }
};

struct Point {
    double x[3];
};

struct GatherPoints {
    Block<double> vertices;
    Point* points;
    KRYLITH_HD void operator()(Index vertex) const {
        for (int j = 0; j < vertices.columns; ++j) points[vertex].x[j] = vertices(vertex, j);
    }
};

/// The edge unknowns of the nodal vector fields: half the edge's vector, for each of its ends.
struct NodalFieldRows {
    CsrView<double> gradient;
    const LocalIndex* numbers;
    const Point* points;
    int dimensions;

    KRYLITH_HD void operator()(Index edge, Emit<double>& emit) const {
        const Index first = gradient.offsets[edge];
        if (gradient.offsets[edge + 1] - first < 2) return;
        const LocalIndex one = gradient.columns[first];
        const LocalIndex other = gradient.columns[first + 1];
        for (int j = 0; j < dimensions; ++j) {
            const double half = gradient.values[first] * (points[one].x[j] - points[other].x[j]) / 2;
            if (half == 0) continue;
            emit(Index{numbers[one]} * dimensions + j, half);
            emit(Index{numbers[other]} * dimensions + j, half);
        }
    }
};

/// Without the couplings between different components.
struct SameComponentRows {
    CsrView<double> a;
    const LocalIndex* numbers;
    int dimensions;

    KRYLITH_HD void operator()(Index row, Emit<double>& emit) const {
        for (Index k = a.offsets[row]; k < a.offsets[row + 1]; ++k) {
            if ((numbers[a.columns[k]] - numbers[row]) % dimensions == 0) emit(a.columns[k], a.values[k]);
        }
    }
};

}  // namespace krylith::maxwell
