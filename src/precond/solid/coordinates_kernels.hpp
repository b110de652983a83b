#pragma once

#include "precond/solid/node_blocks_kernels.hpp"

namespace krylith::solid {

struct Point {
    double of[3];
};

/// Over nodes: the constant 1 in the units of each unknown.
template <class T>
struct ReadUnits {
    Block<T> translations;
    Point* units;

    KRYLITH_HD void operator()(Index node) const {
        const int size = translations.columns;
        for (int r = 0; r < 3; ++r) units[node].of[r] = r < size ? real(translations(node * size + r, r)) : 0;
    }
};

/// Over the graph's entries: T into its values, and the blocks of L.
template <class T>
struct FormRotationEnergy {
    BlockView<T> a;
    const Point* units;
    BlockView<double> l;

    KRYLITH_HD void operator()(Index entry) const {
        const double* left = units[a.rows[entry]].of;
        const double* right = units[a.graph.columns[entry]].of;
        const auto value = [&](int r, int c) { return real(a(entry, r, c)) * left[r] * right[c]; };
        double trace = 0;
        for (int r = 0; r < a.size; ++r) trace += value(r, r);
        a.graph.values[entry] = trace;
        for (int r = 0; r < a.size; ++r) {
            for (int c = 0; c < a.size; ++c) l(entry, r, c) = (r == c ? trace : 0) - value(c, r);
        }
    }
};

/// Over nodes. Where rollers leave a node one direction alone, no rotation feels its place along that. L would have a
/// null vector for each such place, so it is tied to its neighbours'.
struct TieUnseenPlaces {
    const Point* units;
    BlockView<double> l;

    KRYLITH_HD void operator()(Index node) const {
        const auto unseen = [&](Index at, int r) {
            const double* of = units[at].of;
            return of[r] != 0 && of[(r + 1) % 3] == 0 && of[(r + 2) % 3] == 0;
        };
        const Index end = l.graph.offsets[node + 1];
        Index diagonal = l.graph.offsets[node];
        while (diagonal < end && l.graph.columns[diagonal] != node) ++diagonal;
        for (Index k = l.graph.offsets[node]; k < end && diagonal < end; ++k) {
            for (int r = 0; r < l.size && k != diagonal; ++r) {
                if (!unseen(node, r) && !unseen(l.graph.columns[k], r)) continue;
                const double tie = std::copysign(l.graph.values[k], l.graph.values[diagonal]);
                l(k, r, r) -= tie;
                l(diagonal, r, r) += tie;
            }
        }
    }
};

/// Places, and their products with L and T.
struct Iterate {
    Point* x;
    Point* lx;
    Point* tx;
};

/// Over the unknowns.
struct MultiplyPlaces {
    BlockView<double> l;
    Iterate v;

    KRYLITH_HD void operator()(Index row) const {
        const Index node = row / l.size;
        const auto r = static_cast<int>(row - node * l.size);
        double lx = 0;
        double tx = 0;
        for (Index k = l.graph.offsets[node], end = l.graph.offsets[node + 1]; k < end; ++k) {
            const double* x = v.x[l.graph.columns[k]].of;
            for (int c = 0; c < 3; ++c) lx += c < l.size ? l(k, r, c) * x[c] : 0;
            tx += l.graph.values[k] * x[r];
        }
        v.lx[node].of[r] = lx;
        v.tx[node].of[r] = tx;
    }
};

/// Over nodes: the diagonal of T times `values`, or times random numbers if there are none.
struct WeighPlaces {
    const double* diagonal;
    Block<double> values;
    Index first_node;
    Block<double> weighed;

    KRYLITH_HD void operator()(Index node) const {
        for (int r = 0; r < weighed.columns; ++r)
            weighed(node, r) = diagonal[node] * (values.columns > 0 ? values(node, r) : noise(r, first_node + node));
    }
};

/// Over nodes: the mean square of the distances to its neighbours.
struct MeasureSpacing {
    CsrView<double> t;
    const Point* x;
    double* squares;

    KRYLITH_HD void operator()(Index node) const {
        double sum = 0;
        double weights = 0;
        for (Index k = t.offsets[node]; k < t.offsets[node + 1]; ++k) {
            if (t.columns[k] == node) continue;
            weights += std::fabs(t.values[k]);
            for (int r = 0; r < 3; ++r) sum += std::fabs(t.values[k]) * squared(x[t.columns[k]].of[r] - x[node].of[r]);
        }
        squares[node] = weights > 0 ? sum / weights : 0;
    }
};

/// Over nodes: T x, as it would be if all those distances were about 1.
struct EvenSpacing {
    CsrView<double> t;
    const Point* x;
    const double* squares;
    Block<double> forces;

    KRYLITH_HD void operator()(Index node) const {
        Point sum{};
        for (Index k = t.offsets[node]; k < t.offsets[node + 1]; ++k) {
            const LocalIndex other = t.columns[k];
            const double square = squares[node] + squares[other];
            const double weight = square > 0 ? t.values[k] / std::sqrt(square) : 0;
            for (int r = 0; r < 3; ++r) sum.of[r] += weight * (x[other].of[r] - x[node].of[r]);
        }
        for (int r = 0; r < 3; ++r) {
            if (r < forces.columns) forces(node, r) = sum.of[r];
        }
    }
};

struct ReadPlaces {
    Block<double> values;
    Point* x;

    KRYLITH_HD void operator()(Index node) const {
        for (int r = 0; r < 3; ++r) x[node].of[r] = r < values.columns ? values(node, r) : 0;
    }
};

/// Over nodes: the upper halves of L and T on three iterates, row by row.
struct ProjectPencil {
    struct Sums {
        double l[6];
        double t[6];
    };
    Iterate basis[3];

    KRYLITH_HD void operator()(Index node, Sums& sums) const {
        for (int i = 0, place = 0; i < 3; ++i) {
            for (int j = i; j < 3; ++j, ++place) {
                for (int r = 0; r < 3; ++r) {
                    sums.l[place] += basis[i].x[node].of[r] * basis[j].lx[node].of[r];
                    sums.t[place] += basis[i].x[node].of[r] * basis[j].tx[node].of[r];
                }
            }
        }
    }
};

/// Over nodes, for the basis x, w, p: p becomes the weighted sum of the last two, and x that of all. Also gives x's
/// residual.
struct CombineIterates {
    Iterate basis[3];
    double weights[3];
    double eigenvalue;
    Block<double> residual;

    KRYLITH_HD void operator()(Index node) const {
        for (int r = 0; r < residual.columns; ++r) {
            const auto combine = [&](Point* x, const Point* w, Point* p) {
                p[node].of[r] = weights[1] * w[node].of[r] + weights[2] * p[node].of[r];
                return x[node].of[r] = weights[0] * x[node].of[r] + p[node].of[r];
            };
            combine(basis[0].x, basis[1].x, basis[2].x);
            const double lx = combine(basis[0].lx, basis[1].lx, basis[2].lx);
            residual(node, r) = lx - eigenvalue * combine(basis[0].tx, basis[1].tx, basis[2].tx);
        }
    }
};

}  // namespace krylith::solid
