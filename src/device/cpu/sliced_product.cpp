#include "device/cpu/launch.hpp"

namespace krylith::cpu {
namespace {

template <class S, class Load>
void add_column(const S* __restrict values, Wide<S>* __restrict sums, const Load& x_of_lane) {
    for (int lane = 0; lane < slice_rows; ++lane) sums[lane] += widen(values[lane]) * widen(x_of_lane(lane));
}

}  // namespace

template <class S>
void slice_sums(const SlicedProduct<S>& product, const Slice& slice, Wide<S>* sums) {
    const Operand<S> x = product.x;
    const S* values = product.values + slice.values;
    const LocalIndex* indices = product.indices + slice.indices;
    std::fill_n(sums, slice_rows, Wide<S>{0});
    if (product.diagonal_correction != nullptr) {
        for (int lane = 0; lane < slice_rows; ++lane) {
            if (slice.holds(lane)) sums[lane] = diagonal_term(product, slice.first_row + lane);
        }
    }
    if (slice.layout == SliceLayout::long_row) {
        for (LocalIndex k = 0; k < slice.width; ++k) sums[0] += widen(values[k]) * widen(x[indices[k]]);
        return;
    }
    for (Index k = 0; k < slice.width; ++k, values += slice_rows) {
        if (slice.layout == SliceLayout::columns) {
            const LocalIndex* columns = indices + k * slice_rows;
            if (x.count == x.owned_count) {
                add_column(values, sums, [&](int lane) { return x.owned[columns[lane]]; });
            } else {
                add_column(values, sums, [&](int lane) { return x[columns[lane]]; });
            }
        } else if (const Index first = Index{slice.first_row} + indices[k];
                   first >= 0 && first + slice_rows <= x.owned_count) {
            add_column(values, sums, [run = x.owned + first](int lane) { return run[lane]; });
        } else {
            add_column(values, sums,
                       [&](int lane) { return x[column_on_diagonal(slice.first_row + lane, indices[k], x.count)]; });
        }
    }
}

#define INSTANTIATE(S) template void slice_sums(const SlicedProduct<S>&, const Slice&, Wide<S>*);
KRYLITH_FOR_ALL_SCALARS(INSTANTIATE)

}  // namespace krylith::cpu
