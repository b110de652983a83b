#pragma once

#include "linalg/distributed/emit_kernels.hpp"
#include "precond/solid/evidence_kernels.hpp"

namespace krylith::solid {

struct FindLargestNumber {
    using Maxima = double;
    const LocalIndex* numbers;
    KRYLITH_HD void operator()(Index row, Maxima& largest) const { raise_to(largest, numbers[row]); }
};

/// A one in the column of each row's number plus `shift`, where that lies below `limit`.
struct NumberedRows {
    const LocalIndex* numbers;
    int shift;
    Index limit;

    KRYLITH_HD void operator()(Index row, Emit<double>& emit) const {
        if (const Index column = Index{numbers[row]} + shift; column >= 0 && column < limit) emit(column, 1);
    }
};

struct MarkFilledRows {
    const Index* offsets;
    Index* marks;
    KRYLITH_HD void operator()(Index row) const { marks[row] = offsets[row + 1] > offsets[row] ? 1 : 0; }
};

/// Over the rows of a matrix with one entry at most in each: the item of its column, or else zeros.
template <class X>
struct TakeByColumn {
    const Index* offsets;
    const LocalIndex* columns;
    const X* items;
    X* taken;

    KRYLITH_HD void operator()(Index row) const {
        taken[row] = offsets[row + 1] > offsets[row] ? items[columns[offsets[row]]] : X{};
    }
};

struct ApplyOrder {
    RegularOrder order;
    const LocalIndex* numbers;
    Unknown* unknowns;
    KRYLITH_HD void operator()(Index row) const { unknowns[row] = order(numbers[row]); }
};

struct ReadMeshUnknowns {
    using Maxima = double;
    const Index* nodes;
    const LocalIndex* components;
    Unknown* unknowns;

    KRYLITH_HD void operator()(Index row, Maxima& last_node) const {
        unknowns[row] = {static_cast<LocalIndex>(nodes[row]), components[row]};
        raise_to(last_node, static_cast<double>(nodes[row]));
    }
};

struct CountFixed {
    using Sums = double;
    const double* units;
    KRYLITH_HD void operator()(Index row, Sums& fixed) const { fixed += units[row] == 0 ? 1 : 0; }
};

/// Over rows: the sizes of the couplings that have the sign of the diagonal, and of the others, in units of that.
template <class T>
struct WeighSigns {
    struct Sums {
        double alike;
        double opposed;
    };
    CsrView<T> a;

    KRYLITH_HD void operator()(Index row, Sums& sums) const {
        const Index first = a.offsets[row];
        const Index end = a.offsets[row + 1];
        T diagonal = 0;
        for (Index k = first; k < end; ++k) diagonal = a.columns[k] == row ? a.values[k] : diagonal;
        for (Index k = first; k < end && diagonal != T{0}; ++k) {
            const double coupling = a.columns[k] == row ? 0 : real(a.values[k] / diagonal);
            (coupling > 0 ? sums.alike : sums.opposed) += std::fabs(coupling);
        }
    }
};

/// Over rows: counts those whose components differ.
struct CompareComponents {
    using Sums = double;
    const Unknown* one;
    const Unknown* other;

    KRYLITH_HD void operator()(Index row, Sums& differing) const {
        differing += one[row].component != other[row].component ? 1 : 0;
    }
};

}  // namespace krylith::solid
