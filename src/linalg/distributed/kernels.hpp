#pragma once

#include "device/row_lanes.hpp"
#include "linalg/distributed/emit_kernels.hpp"

namespace krylith::distributed {

/// Over the words of all places of a halo.
struct PackWords {
    const std::uint32_t* array;
    const LocalIndex* rows;
    int words;
    std::uint32_t* packed;
    KRYLITH_HD void operator()(Index i) const { packed[i] = array[Index{rows[i / words]} * words + i % words]; }
};

struct CountFrom {
    Index first;
    LocalIndex* numbers;
    KRYLITH_HD void operator()(Index i) const { numbers[i] = static_cast<LocalIndex>(first + i); }
};

/// Over entries.
struct LookUpColumns {
    const LocalIndex* numbers;
    LocalIndex* columns;
    KRYLITH_HD void operator()(Index k) const { columns[k] = numbers[columns[k]]; }
};

/// Over rows, whose columns rise.
template <class T>
struct FindDiagonal {
    CsrView<T> a;
    T* diagonal;
    KRYLITH_HD void operator()(Index row) const {
        const Index end = a.offsets[row + 1];
        Index low = a.offsets[row];
        for (Index high = end; low < high;) {
            const Index middle = (low + high) / 2;
            a.columns[middle] < row ? low = middle + 1 : high = middle;
        }
        diagonal[row] = low < end && a.columns[low] == row ? a.values[low] : T{0};
    }
};

/// Over the lanes of rows.
template <class T, class X>
struct ScaleEntries {
    RowLanes lanes;
    CsrView<T> a;
    const X* factors;
    bool by_column;
    KRYLITH_HD void operator()(Index element) const {
        const Index row = lanes.row(element);
        for (Index k = a.offsets[row] + lanes.lane(element); k < a.offsets[row + 1]; k += lanes.count()) {
            a.values[k] = a.values[k] * factors[by_column ? a.columns[k] : row];
        }
    }
};

/// The members' rows, in the columns that have a number.
template <class T>
struct BlockRows {
    CsrView<T> a;
    const LocalIndex* members;
    const LocalIndex* numbers;
    KRYLITH_HD void operator()(Index i, Emit<T>& emit) const {
        for (Index k = a.offsets[members[i]], end = a.offsets[members[i] + 1]; k < end; ++k) {
            if (const LocalIndex column = numbers[a.columns[k]]; column >= 0) emit(column, a.values[k]);
        }
    }
};

/// Adds to each of a rank's rows the pieces that others have sent for it, which stand from `first_piece` on.
template <class T>
struct JoinPieces {
    Index owned;
    const LocalIndex* owners_rows;
    Index first_piece;
    KRYLITH_HD void operator()(Index i, Emit<T>& emit) const {
        if (i < owned) emit(i, T{1});
        if (i >= first_piece) emit(owners_rows[i - first_piece], T{1});
    }
};

/// The rows of two matrices, one after the other.
template <class T>
struct StackRows {
    CsrView<T> top;
    const LocalIndex* top_numbers;
    Index top_rows;
    CsrView<T> bottom;
    const LocalIndex* bottom_numbers;
    KRYLITH_HD void operator()(Index i, Emit<T>& emit) const {
        const CsrView<T> a = i < top_rows ? top : bottom;
        const LocalIndex* numbers = i < top_rows ? top_numbers : bottom_numbers;
        const Index row = i < top_rows ? i : i - top_rows;
        for (Index k = a.offsets[row], end = a.offsets[row + 1]; k < end; ++k) emit(numbers[a.columns[k]], a.values[k]);
    }
};

/// [α I, β I]
template <class T>
struct TwoIdentities {
    Index rows;
    double alpha;
    double beta;
    KRYLITH_HD void operator()(Index row, Emit<T>& emit) const {
        emit(row, T{alpha});
        emit(rows + row, T{beta});
    }
};

template <class T>
struct ThinRows {
    CsrView<T> a;
    double fraction;
    bool square;
    bool keeps_sums;

    KRYLITH_HD void operator()(Index row, Emit<T>& emit) const {
        const Index first = a.offsets[row];
        const Index end = a.offsets[row + 1];
        const auto on_diagonal = [&](Index k) { return square && a.columns[k] == row; };
        double least = 0;
        for (Index k = first; k < end; ++k) raise_to(least, on_diagonal(k) ? 0 : fraction * magnitude(a.values[k]));
        const auto stays = [&](Index k) { return on_diagonal(k) || (magnitude(a.values[k]) >= least && least > 0); };
        T dropped = 0;
        double kept = 0;
        for (Index k = first; k < end && keeps_sums && emit.columns != nullptr; ++k) {
            stays(k) ? void(kept += magnitude(a.values[k])) : void(dropped += a.values[k]);
        }
        for (Index k = first; k < end; ++k) {
            if (!stays(k)) continue;
            const double share = square ? on_diagonal(k) : kept > 0 ? magnitude(a.values[k]) / kept : 0;
            emit(a.columns[k], a.values[k] + share * dropped);
        }
    }
};

}  // namespace krylith::distributed
