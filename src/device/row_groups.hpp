#pragma once

// In single precision, a thread that takes one row at a time has too few bytes under way to keep a GPU's memory busy.
// A kernel may take its rows in groups instead, each read and written at once. Its vectors start on multiples of 16
// bytes.

#include <bit>
#include <numeric>

#include "device/cpu/launch.hpp"
#include "device/cpu/wide_registers.hpp"

namespace krylith {

template <class S>
inline constexpr int group_rows = sizeof(S) < 16 ? 16 / sizeof(S) : 1;

template <class V, int Rows>
struct alignas(Rows == 1 ? alignof(V) : 16) RowGroup {
    V of[Rows];

    KRYLITH_HD static RowGroup load(const V* from) {
        if constexpr (Rows == 1) return {*from};
        return *reinterpret_cast<const RowGroup*>(from);
    }
    KRYLITH_HD void store(V* to) const {
        if constexpr (Rows == 1) {
            *to = of[0];
        } else {
            *reinterpret_cast<RowGroup*>(to) = *this;
        }
    }
};

/// A kernel over groups, from one that has `template <int Rows> void update(Index first_row[, Sums&]) const`.
template <class S, class K>
struct InGroups : K {
    Index rows;

    [[nodiscard]] static Index groups(Index rows) { return ceil_divide<Index>(rows, group_rows<S>); }

    template <class... Sums>
    KRYLITH_HD void operator()(Index group, Sums&... sums) const {
        const Index first = group * group_rows<S>;
        if (first + group_rows<S> <= rows) return K::template update<group_rows<S>>(first, sums...);
        for (Index row = first; row < rows; ++row) K::template update<1>(row, sums...);
    }
};

namespace cpu {

/// A processor takes single rows, one in each lane of its registers, and each lane has sums of its own.
template <class K>
[[gnu::always_inline]] inline ResultOf<K> update_rows(const K kernel, Index first, Index end) {
    constexpr int lanes = 64;
    constexpr int words = std::max(Reduction<K>::words, 1);
    double sums[words][lanes] = {};
    for (; first < end; first += lanes) {
        const int count = static_cast<int>(std::min<Index>(lanes, end - first));
        for (int lane = 0; lane < count; ++lane) {
            if constexpr (SumKernel<K>) {
                ResultOf<K> own{};
                kernel.template update<1>(first + lane, own);
                for (int w = 0; w < words; ++w) sums[w][lane] += reinterpret_cast<const double*>(&own)[w];
            } else {
                kernel.template update<1>(first + lane);
            }
        }
    }
    if constexpr (SumKernel<K>) {
        std::array<double, words> totals;
        for (int w = 0; w < words; ++w) totals[w] = std::reduce(sums[w], sums[w] + lanes);
        return std::bit_cast<ResultOf<K>>(totals);
    } else {
        return {};
    }
}

template <class S, class K>
void launch(Threads threads, const int* skip, Index /*groups*/, const InGroups<S, K>& kernel, ResultOf<K>* result) {
    if (skipped(skip)) return;
    ResultOf<K> total{};
    reduce_pieces<K>(
        threads, Pieces(kernel.rows, 4096), kernel, &total,
        [](const K& own, Index first, Index end, ResultOf<K>& partial) {
            with_wide_registers([&]() __attribute__((always_inline)) { partial = update_rows(own, first, end); });
        });
    if constexpr (SumKernel<K>) *result = total;
}

}  // namespace cpu
}  // namespace krylith
