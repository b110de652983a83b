#pragma once

#include "device/row_lanes.hpp"
#include "linalg/sell/asymmetry.hpp"
#include "linalg/sell/slice_layout_kernels.hpp"

namespace krylith {

struct DiagonalSample {
    int width;  ///< -1 if there are too many, or if the slice has ghosts
    Index entries;
    LocalIndex offsets[most_diagonals];
};

/// With a warp for each of the samples, which are slices from the middle half of the rows.
struct SampleDiagonals {
    CsrPattern csr;
    DiagonalSample* samples;

    KRYLITH_HD void operator()(Index element) const {
        const Warp warp(element);
        const Index slices = csr.rows / slice_rows;
        const SliceRows rows = csr.slice(warp, slices / 4 + static_cast<Index>(scramble(warp.task) % (slices / 2)));
        DiagonalSample& sample = samples[warp.task];
        const Index entries = rows.offsets[slice_rows] - rows.offsets[0];
        const auto most = static_cast<int>(std::min<Index>(2 * entries / slice_rows, Index{most_diagonals}));
        int width = rows.list_diagonals(rows.all_lanes(), most, [&](int k, LocalIndex offset) {
            if (warp.leads()) sample.offsets[k] = offset;
        });
        warp.each_lane(slice_rows, [&](int lane) {
            if (rows.length(lane) > 0 && csr.columns[rows.offsets[lane + 1] - 1] >= csr.owned_columns) width = -1;
        });
        width = warp.min(width);
        if (!warp.leads()) return;
        sample.width = width;
        sample.entries = entries;
    }
};

/// Over the lanes of rows: the rows nearest to the middle, on either side, that have a ghost or an entry off the
/// diagonals.
struct FindMisfits {
    struct Maxima {
        double rows_before;  ///< up to the last misfit before the middle
        double rows_after;   ///< from the first one after it
    };
    RowLanes lanes;
    CsrPattern csr;
    BandPlan band;

    KRYLITH_HD void operator()(Index element, Maxima& maxima) const {
        const auto row = static_cast<LocalIndex>(lanes.row(element));
        const LocalIndex* columns = csr.columns + csr.offsets[row];
        const Index length = csr.offsets[row + 1] - csr.offsets[row];
        bool fits = length <= band.width;
        int place = 0;
        in_batches(
            lanes.lane(element), fits ? static_cast<int>(length) : 0, lanes.count(), [&](int k) { return columns[k]; },
            [&](int k, LocalIndex column) {
                place = std::max(place, k);
                while (band.offsets[place] < column - row && place + 1 < band.width) ++place;
                fits &= band.offsets[place] == column - row && column < csr.owned_columns;
            });
        if (fits) return;
        if (row < csr.rows / 2) return raise_to(maxima.rows_before, static_cast<double>(row + 1));
        raise_to(maxima.rows_after, static_cast<double>(csr.rows - row));
    }
};

/// Over the rows of a band.
template <class S>
struct Asymmetry {
    using Maxima = double;
    BandPlan plan;
    const S* values;  ///< from the band's first on

    [[nodiscard]] KRYLITH_HD double at(LocalIndex place, int k) const {
        const auto row = static_cast<std::uint32_t>(place);
        return values[(Index{row / slice_rows} * plan.width + k) * slice_rows + row % slice_rows];
    }

    KRYLITH_HD void operator()(Index i, Maxima& largest) const {
        struct Pair {
            double own;
            double mirrored;
        };
        const auto place = static_cast<LocalIndex>(i);
        const int middle = plan.width / 2;
        in_batches<4>(
            0, middle, 1,
            [&](int k) {
                const LocalIndex other = place + plan.offsets[k];
                return other < 0 ? Pair{} : Pair{at(place, k), at(other, plan.width - 1 - k)};
            },
            [&](int k, Pair pair) {
                if (pair.own == pair.mirrored) return;
                raise_to(largest, relative_asymmetry(std::fabs(pair.own - pair.mirrored), at(place, middle),
                                                     at(place + plan.offsets[k], middle)));
            });
    }
};

/// Over the rows of a matrix that is all band.
template <class T>
struct BandDiagonal {
    const T* values;
    int width;
    T* diagonal;

    KRYLITH_HD void operator()(Index row) const {
        diagonal[row] = values[(row / slice_rows * width + width / 2) * slice_rows + row % slice_rows];
    }
};

}  // namespace krylith
