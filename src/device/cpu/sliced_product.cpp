#include "device/sliced_product.hpp"

#include "device/cpu/wide_registers.hpp"

namespace krylith::cpu {
namespace {

template <class S, class Load>
[[gnu::always_inline]] inline void add_column(const S* __restrict values, Wide<S>* __restrict sums,
                                              const Load& x_of_lane) {
    for (int lane = 0; lane < slice_rows; ++lane) sums[lane] += widen(values[lane]) * widen(x_of_lane(lane));
}

template <class S>
[[gnu::always_inline]] inline void add_diagonals(const Slice& slice, const S* values, const LocalIndex* offsets,
                                                 const Operand<S>& x, Wide<S>* sums) {
    for (int k = 0; k < slice.width; ++k, values += slice_rows) {
        if (const Index first = Index{slice.first_row} + offsets[k];
            first >= 0 && first + slice_rows <= x.owned_count) {
            add_column(values, sums, [run = x.owned + first](int lane) { return run[lane]; });
        } else {
            add_column(values, sums,
                       [&](int lane) { return x[column_on_diagonal(slice.first_row + lane, offsets[k], x.count)]; });
        }
    }
}

template <class S>
[[gnu::always_inline]] inline void add_columns(const Slice& slice, const S* values, const LocalIndex* words,
                                               const Operand<S>& x, Wide<S>* sums) {
    const ColumnCode code(slice);
    std::array<LocalIndex, slice_rows> columns;
    for (int k = 0; k < slice.width; ++k, values += slice_rows) {
        for (int lane = 0; lane < slice_rows; ++lane) columns[lane] = code.column(k, words[code.word(k) + lane]);
        if (x.count == x.owned_count) {
            add_column(values, sums, [&](int lane) { return x.owned[columns[lane]]; });
        } else {
            add_column(values, sums, [&](int lane) { return x[columns[lane]]; });
        }
    }
}

}  // namespace

template <class S>
void slice_sums(const SlicedProduct<S>& product, const Slice& slice, const Operand<S>& x, Wide<S>* sums) {
    with_wide_registers([&]() __attribute__((always_inline)) {
        const S* values = product.values + slice.values;
        const LocalIndex* indices = product.indices + slice.indices;
        std::fill_n(sums, slice_rows, Wide<S>{0});
        if (const S* correction = product.diagonal_correction; correction != nullptr) {
            const S* own = x.owned + slice.first_row;
            if (slice.lanes == ~0U) {
                add_column(correction + slice.first_row, sums, [own](int lane) { return own[lane]; });
            } else {
                for (int lane = 0; lane < slice_rows; ++lane) {
                    if (slice.holds(lane)) sums[lane] = widen(correction[slice.first_row + lane]) * widen(own[lane]);
                }
            }
        }
        if (slice.layout == SliceLayout::long_row) {
            for (LocalIndex k = 0; k < slice.width; ++k) sums[0] += widen(values[k]) * widen(x[indices[k]]);
        } else if (slice.layout == SliceLayout::diagonals) {
            add_diagonals(slice, values, indices, x, sums);
        } else {
            add_columns(slice, values, indices, x, sums);
        }
    });
}

#define INSTANTIATE(S) template void slice_sums(const SlicedProduct<S>&, const Slice&, const Operand<S>&, Wide<S>*);
KRYLITH_FOR_ALL_SCALARS(INSTANTIATE)

}  // namespace krylith::cpu
