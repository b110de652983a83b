#pragma once

// For kernels over the lanes of CSR rows.

#include "device/in_batches.hpp"
#include "device/row_lanes.hpp"

namespace krylith {

/// So many lanes that one has up to `each` entries of a usual row, but no more than `most`.
inline RowLanes lanes_for(const Device& device, Index rows, Index entries, int each, int most) {
    RowLanes lanes(device);
    if (lanes.shift == 0) return lanes;
    lanes.shift = 0;
    while (lanes.count() < most && entries > rows * each * lanes.count()) ++lanes.shift;
    return lanes;
}

/// As in_batches, for use(k, look_up(load(k))), where the second function waits for memory too.
template <class Load, class LookUp, class Use>
KRYLITH_HD void in_two_stages(int first, int end, int step, const Load& load, const LookUp& look_up, const Use& use) {
#ifdef __CUDA_ARCH__
    constexpr int batch = 4;
    for (; first < end; first += batch * step) {
        decltype(load(first)) loaded[batch];
        decltype(look_up(load(first))) found[batch];
        const auto each = [&](const auto& work) {
            for (int j = 0; j < batch; ++j) {
                if (j * step < end - first) work(j);
            }
        };
        each([&](int j) { loaded[j] = load(first + j * step); });
        each([&](int j) { found[j] = look_up(loaded[j]); });
        each([&](int j) { use(first + j * step, found[j]); });
    }
#else
    for (; first < end; first += step) use(first, look_up(load(first)));
#endif
}

}  // namespace krylith
