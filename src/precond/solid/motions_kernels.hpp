#pragma once

#include "precond/solid/coordinates_kernels.hpp"
#include "precond/solid/evidence_kernels.hpp"

namespace krylith::solid {

/// Over rows: the constant 1 under a scaling, which may be null, and 0 for a row that is coupled to no other.
template <class T>
struct FindUnits {
    using Maxima = double;
    CsrView<T> a;
    const double* factors;
    double* units;

    KRYLITH_HD void operator()(Index row, Maxima& largest) const {
        const Index first = a.offsets[row];
        const Index length = a.offsets[row + 1] - first;
        const bool coupled = length > 1 || (length == 1 && a.columns[first] != row);
        const double factor = factors != nullptr ? factors[row] : 1;
        raise_to(largest, units[row] = coupled && factor != 0 ? 1 / factor : 0);
    }
};

struct DivideUnits {
    double largest;
    double* units;
    KRYLITH_HD void operator()(Index row) const { units[row] = units[row] != 0 ? units[row] / largest : 0; }
};

/// Over rows.
template <class T>
struct FillTranslations {
    const double* units;
    int size;
    Block<T> motions;

    KRYLITH_HD void operator()(Index row) const {
        for (int j = 0; j < motions.columns; ++j) motions(row, j) = T{row % size == j ? units[row] : 0};
    }
};

/// Over nodes: the place of any of its unknowns that is not fixed.
struct GatherPlaces {
    Block<double> of_rows;
    const double* units;
    int size;
    Point* places;

    KRYLITH_HD void operator()(Index node) const {
        places[node] = {};
        for (Index row = node * size; row < (node + 1) * size; ++row) {
            for (int c = 0; c < of_rows.columns && units[row] != 0; ++c) places[node].of[c] = of_rows(row, c);
        }
    }
};

/// Over nodes.
template <class T>
struct SumPlaces {
    struct Sums {
        Point places;
        double count;
    };
    const Point* places;
    int size;
    Block<T> translations;

    KRYLITH_HD void operator()(Index node, Sums& sums) const {
        if (translations(node * size, 0) == T{0}) return;
        for (int c = 0; c < 3; ++c) sums.places.of[c] += places[node].of[c];
        sums.count += 1;
    }
};

/// Over rows: the translations, and after them the rotations about `centre`. Unknowns past the displacements are taken
/// for angles if there are as many as rotations, as in a shell or a frame.
template <class T>
struct AddRotations {
    const Point* places;
    Point centre;
    int dimensions;
    Block<T> translations;  ///< with a column for each unknown of a node
    Block<T> motions;

    KRYLITH_HD void operator()(Index row) const {
        const int size = translations.columns;
        const auto c = static_cast<int>(row % size);
        const T unit = translations(row, c);
        for (int j = 0; j < motions.columns; ++j) motions(row, j) = j == c ? unit : T{0};
        for (int j = dimensions; j < motions.columns && c < dimensions; ++j) {
            const int axis = dimensions == 2 ? 2 : j - 3;
            if (axis == c) continue;
            const int other = 3 - axis - c;
            const double arm = places[row / size].of[other] - centre.of[other];
            motions(row, j) = unit * (other == (axis + 1) % 3 ? arm : -arm);
        }
    }
};

/// Over a sample of rows: whether a motion costs no force.
template <class T>
struct TryMotion {
    struct Sums {
        double coupled;
        double balanced;
    };
    CsrView<T> a;
    Index rows;
    const T* motion;  ///< for all local columns

    KRYLITH_HD void operator()(Index sample, Sums& sums) const {
        const Index row = sampled_row(sample, rows);
        if (a.offsets[row + 1] - a.offsets[row] > longest_sampled_row) return;
        T force = 0;
        double total = 0;
        for (Index k = a.offsets[row]; k < a.offsets[row + 1]; ++k) {
            force += a.values[k] * motion[a.columns[k]];
            total += magnitude(a.values[k] * motion[a.columns[k]]);
        }
        sums.coupled += total > 0 ? 1 : 0;
        sums.balanced += magnitude(force) < 1e-5 * total ? 1 : 0;
    }
};

}  // namespace krylith::solid
