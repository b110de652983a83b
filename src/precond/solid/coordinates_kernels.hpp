#pragma once

#include <algorithm>

#include "device/row_walks.hpp"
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

/// A row of a block of L, and the block's entry of T.
template <class Real>
struct alignas(16) PencilLine {
    Real l[3];
    Real t;
};

/// L and T, whose products are most of the search. Their entries are in single precision, in a unit for each row. What
/// that has rounded off is added to the diagonal, so that a shift of the places still costs no energy.
struct Pencil {
    struct Row {
        PencilLine<double> rounded_off;
        double unit;
    };
    CsrView<double> graph;  ///< with the values of T
    int size;
    /// The lines of 2 to this power of rows are interleaved, so that the threads of a GPU read them together.
    int slice_shift;
    Index* slice_starts;
    PencilLine<float>* lines;
    Row* rows;

    /// For the k-th entry of that unknown's node.
    [[nodiscard]] KRYLITH_HD PencilLine<float>& line(Index row, Index k) const {
        return lines[slice_starts[row >> slice_shift] + (k << slice_shift) + (row & ((1 << slice_shift) - 1))];
    }
};

/// Over the slices of a pencil: the lines that each has room for, in the place of its start.
struct SizeSlices {
    Pencil pencil;
    Index rows;

    KRYLITH_HD void operator()(Index slice) const {
        const Index first = slice << pencil.slice_shift;
        const Index end = std::min(rows, (slice + 1) << pencil.slice_shift);
        Index longest = 0;
        for (Index node = first / pencil.size; node * pencil.size < end; ++node)
            longest = std::max(longest, pencil.graph.offsets[node + 1] - pencil.graph.offsets[node]);
        pencil.slice_starts[slice] = longest << pencil.slice_shift;
    }
};

/// Over the unknowns. Where rollers leave a node one direction alone, no rotation feels its place along that. L would
/// have a null vector for each such place, so it is tied to its neighbours'.
template <class T>
struct FormPencil {
    BlockView<T> a;
    const Point* units;
    Pencil pencil;

    KRYLITH_HD void operator()(Index row) const {
        const Index node = row / a.size;
        const auto r = static_cast<int>(row - node * a.size);
        const Index first = a.graph.offsets[node];
        const Index end = a.graph.offsets[node + 1];
        const Index diagonal = bisect(first, end, [&](Index k) { return a.graph.columns[k] < node; });
        const bool has_diagonal = diagonal < end && a.graph.columns[diagonal] == node;
        const Point own = units[node];
        const double size = has_diagonal ? line_of(diagonal, r, own, own).t : 0;
        Pencil::Row made{{}, size != 0 ? std::ldexp(1.0, std::ilogb(size)) : 1};
        const double scale = 1 / made.unit;
        const auto store = [&](double value, double& rounded_off) {
            const auto stored = static_cast<float>(scale * value);
            rounded_off += value - made.unit * stored;
            return stored;
        };
        for (Index k = first; k < end; ++k) {
            const Point other = units[a.graph.columns[k]];
            PencilLine<double> line = line_of(k, r, own, other);
            if (r == 0) a.graph.values[k] = line.t;
            const bool ties = has_diagonal && k != diagonal && (is_unseen(own, r) || is_unseen(other, r));
            PencilLine<float> stored{{}, store(line.t, made.rounded_off.t)};
            for (int c = 0; c < 3; ++c) {
                const double tie = ties && c == r ? std::copysign(line.t, size) : 0;
                made.rounded_off.l[c] += tie;
                stored.l[c] = store(line.l[c] - tie, made.rounded_off.l[c]);
            }
            pencil.line(row, k - first) = stored;
        }
        pencil.rows[row] = made;
    }

    [[nodiscard]] KRYLITH_HD PencilLine<double> line_of(Index entry, int r, const Point& left,
                                                        const Point& right) const {
        const double along = r == 0 ? right.of[0] : r == 1 ? right.of[1] : right.of[2];
        PencilLine<double> line{};
        for (int c = 0; c < 3; ++c) line.t += c < a.size ? real(a(entry, c, c)) * left.of[c] * right.of[c] : 0;
        for (int c = 0; c < 3; ++c)
            line.l[c] = c < a.size ? (c == r ? line.t : 0) - real(a(entry, c, r)) * left.of[c] * along : 0;
        return line;
    }

    KRYLITH_HD static bool is_unseen(const Point& unit, int r) {
        bool unseen = true;
        for (int c = 0; c < 3; ++c) unseen = unseen && (unit.of[c] != 0) == (c == r);
        return unseen;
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
    Pencil pencil;
    Iterate v;

    KRYLITH_HD void operator()(Index row) const {
        const Index node = row / pencil.size;
        const auto r = static_cast<int>(row - node * pencil.size);
        const Index first = pencil.graph.offsets[node];
        struct Entry {
            PencilLine<float> line;
            LocalIndex column;
        };
        struct Products {
            double l;
            double t;
        };
        const auto times = [&](const auto& line, const Point& x) {
            const double along = r == 0 ? x.of[0] : r == 1 ? x.of[1] : x.of[2];
            return Products{line.l[0] * x.of[0] + line.l[1] * x.of[1] + line.l[2] * x.of[2], line.t * along};
        };
        const PencilLine<float>* lines = &pencil.line(row, 0);
        Products sums{};
        in_two_stages(
            0, static_cast<int>(pencil.graph.offsets[node + 1] - first), 1,
            [&](int k) {
                return Entry{lines[Index{k} << pencil.slice_shift], pencil.graph.columns[first + k]};
            },
            [&](const Entry& entry) { return times(entry.line, v.x[entry.column]); },
            [&](int, Products products) {
                sums = {sums.l + products.l, sums.t + products.t};
            });
        const Pencil::Row& own = pencil.rows[row];
        const Products rest = times(own.rounded_off, v.x[node]);
        v.lx[node].of[r] = own.unit * sums.l + rest.l;
        v.tx[node].of[r] = own.unit * sums.t + rest.t;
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
            const LocalIndex other = t.columns[k];
            const double weight = other != node ? std::fabs(t.values[k]) : 0;
            weights += weight;
            for (int r = 0; r < 3; ++r) sum += weight * squared(x[other].of[r] - x[node].of[r]);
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

/// Over the unknowns, for the basis x, w, p: p becomes the weighted sum of the last two, and x that of all. Also gives
/// x's residual.
struct CombineIterates {
    Iterate basis[3];
    double weights[3];
    double eigenvalue;
    Block<double> residual;

    KRYLITH_HD void operator()(Index row) const {
        const Index node = row / residual.columns;
        const auto r = static_cast<int>(row - node * residual.columns);
        const auto combine = [&](Point* x, const Point* w, Point* p) {
            const double step = weights[1] * w[node].of[r] + weights[2] * p[node].of[r];
            const double sum = weights[0] * x[node].of[r] + step;
            p[node].of[r] = step;
            return x[node].of[r] = sum;
        };
        combine(basis[0].x, basis[1].x, basis[2].x);
        const double lx = combine(basis[0].lx, basis[1].lx, basis[2].lx);
        residual(node, r) = lx - eigenvalue * combine(basis[0].tx, basis[1].tx, basis[2].tx);
    }
};

}  // namespace krylith::solid
