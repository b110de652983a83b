#pragma once

#include "core/scalar.hpp"

namespace krylith::cuda {

/// The value that another lane has. The whole warp calls it.
template <class T>
__device__ T from_lane(T value, int lane) {
    if constexpr (is_complex<T>) {
        return {from_lane(value.re, lane), from_lane(value.im, lane)};
    } else {
        return __shfl_sync(~0U, value, lane);
    }
}

}  // namespace krylith::cuda
