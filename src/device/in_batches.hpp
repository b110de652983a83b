#pragma once

#include "core/types.hpp"

namespace krylith {

/// Calls use(k, load(k)) for k = first, first + step, ... below `end`. A GPU's thread stalls at the first use of what
/// it has loaded, so there a batch of loads goes ahead of their uses. No load may depend on an earlier use.
template <int Batch = 8, class I, class Load, class Use>
KRYLITH_HD void in_batches(I first, I end, int step, const Load& load, const Use& use) {
#ifdef __CUDA_ARCH__
#pragma unroll 1
    for (; first < end; first += Batch * step) {
        decltype(load(first)) loaded[Batch];
#pragma unroll
        for (int j = 0; j < Batch; ++j) {
            if (j * step < end - first) loaded[j] = load(first + j * step);
        }
#pragma unroll
        for (int j = 0; j < Batch; ++j) {
            if (j * step < end - first) use(first + j * step, loaded[j]);
        }
        if (end - first <= Batch * step) break;  // before the sum can overflow
    }
#else
    for (; first < end; first += step) use(first, load(first));
#endif
}

}  // namespace krylith
