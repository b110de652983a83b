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

/// The entries that a lane ranks at once.
inline constexpr int ranked_at_once = 4;

/// Sorts a short row by counting. Calls use(k, rank, load(k)) for each of this lane's entries k, where `rank` entries
/// have a lower key than `key_of(k)`. Keys differ, and are not negative.
template <class KeyOf, class Load, class Use>
KRYLITH_HD void each_with_rank(RowLanes lanes, int lane, int length, const KeyOf& key_of, const Load& load,
                               const Use& use) {
    for (int first = lane; first < length; first += ranked_at_once * lanes.count()) {
        const auto own = [&](int j) { return first + j * lanes.count(); };
        LocalIndex keys[ranked_at_once];
        decltype(load(0)) loaded[ranked_at_once];
        int ranks[ranked_at_once] = {};
        for (int j = 0; j < ranked_at_once; ++j) {
            const int k = own(j) < length ? own(j) : first;
            keys[j] = key_of(k);
            loaded[j] = load(k);
        }
        for (int other = 0; other < length; ++other) {
            const LocalIndex key = key_of(other);
            for (int j = 0; j < ranked_at_once; ++j) ranks[j] -= (key - keys[j]) >> 31;
        }
        for (int j = 0; j < ranked_at_once; ++j) {
            if (own(j) < length) use(own(j), ranks[j], loaded[j]);
        }
    }
}

}  // namespace krylith
