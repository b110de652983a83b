#pragma once

#include <algorithm>

#include "core/types.hpp"

namespace krylith::io {

/// to[i + j * to_stride] = from[i * from_stride + j] for i < rows and j < columns, in tiles that fit the cache.
/// Files hold matrices row by row, and memory holds them column by column.
template <class T>
void transpose(const T* from, Index from_stride, T* to, Index to_stride, Index rows, Index columns) {
    constexpr Index tile = 32;
#pragma omp parallel for collapse(2) schedule(static) if (rows * columns > (1 << 18))
    for (Index top = 0; top < rows; top += tile) {
        for (Index left = 0; left < columns; left += tile) {
            for (Index j = left; j < std::min(left + tile, columns); ++j) {
                for (Index i = top; i < std::min(top + tile, rows); ++i)
                    to[i + j * to_stride] = from[i * from_stride + j];
            }
        }
    }
}

}  // namespace krylith::io
