#pragma once

// Sorts short rows while they are copied. An entry's rank is the count of lower keys in its row. That takes time with
// the square of the length, but needs no exchanges, and on a GPU it beats a segmented sort up to a length of about
// 1,500.

#include <algorithm>
#include <limits>

#include "device/row_walks.hpp"
#include "device/warp.hpp"

namespace krylith {

/// For a kernel over the lanes of rows.
class RowSort {
public:
    /// As many as suit a usual row, or more if the longest would keep its few lanes busy long after all others.
    static RowLanes lanes_for(const Device& device, Index rows, Index entries, double longest) {
        constexpr double most_comparisons = 40'000;
        RowLanes lanes = krylith::lanes_for(device, rows, entries, /*each=*/at_once + 1, /*most=*/Warp::lanes);
        if (device.works_in_host_memory()) return lanes;
        while (lanes.count() < Warp::lanes && longest * longest > most_comparisons * lanes.count()) ++lanes.shift;
        return lanes;
    }

    KRYLITH_HD RowSort(RowLanes lanes, Index element, int length)
        : step_(lanes.count()), lane_(lanes.lane(element)), length_(length) {}

    /// All lanes of the row call it. Entry k has the key `key_of(name_of(k))`, and the keys differ and are not
    /// negative. Calls store(rank, key, load(k, key)) for each entry.
    template <class NameOf, class KeyOf, class Load, class Store>
    KRYLITH_HD void operator()(const NameOf& name_of, const KeyOf& key_of, const Load& load, const Store& store) const {
#ifdef __CUDA_ARCH__
        constexpr int block_threads = 256;
        __shared__ Keys all_keys[block_threads * room_in_lane / at_once];
        __shared__ std::uint16_t all_sources[block_threads * room_in_lane];
        const int first_place = (threadIdx.x - lane_) * room_in_lane;
        Keys* keys = all_keys + first_place / at_once;
        std::uint16_t* sources = all_sources + first_place;
        const int room = step_ * room_in_lane;
#else
        constexpr int room = 1024;
        Keys keys[room / at_once];
        std::uint16_t sources[room];
#endif
        if (length_ > room) return sort_from_memory([&](int k) { return key_of(name_of(k)); }, load, store);

        // The keys lie in fast memory, and the entries leave in their new order, which a GPU writes in whole sectors.
        const auto key = [&](int k) -> LocalIndex& { return keys[k / at_once].of[k % at_once]; };
        meet();
        in_two_stages(lane_, length_, step_, name_of, key_of, [&](int k, LocalIndex found) { key(k) = found; });
        for (int k = length_ + lane_; k < ceil_divide(length_, at_once) * at_once; k += step_) key(k) = highest;
        meet();
        rank_own(
            key, [&](int first) { return keys[first / at_once]; },
            [&](int k, int rank) { sources[rank] = static_cast<std::uint16_t>(k); });
        meet();
        in_batches<at_once>(
            lane_, length_, step_, [&](int rank) { return load(sources[rank], key(sources[rank])); },
            [&](int rank, const auto& loaded) { store(rank, key(sources[rank]), loaded); });
    }

private:
    static constexpr int at_once = 4;
    static constexpr int room_in_lane = 12;
    static constexpr LocalIndex highest = std::numeric_limits<LocalIndex>::max();

    struct alignas(16) Keys {
        LocalIndex of[at_once];
    };

    /// Of the row's lanes.
    KRYLITH_HD void meet() const {
#ifdef __CUDA_ARCH__
        __syncwarp(~0U >> (Warp::lanes - step_) << (threadIdx.x % Warp::lanes - lane_));
#endif
    }

    /// Calls use(k, rank) for this lane's entries. `keys_from(k)` gives several keys, and the highest past the end.
    template <class Key, class KeysFrom, class Use>
    KRYLITH_HD void rank_own(const Key& key, const KeysFrom& keys_from, const Use& use) const {
        for (int first = lane_; first < length_; first += at_once * step_) {
            Keys own;
            int ranks[at_once] = {};
            for (int j = 0; j < at_once; ++j) own.of[j] = key(std::min(first + j * step_, length_ - 1));
            for (int other = 0; other < length_; other += at_once) {
                const Keys others = keys_from(other);
                for (const LocalIndex compared : others.of) {
                    for (int j = 0; j < at_once; ++j) ranks[j] -= (compared - own.of[j]) >> 31;
                }
            }
            for (int j = 0; j < at_once; ++j) {
                if (first + j * step_ < length_) use(first + j * step_, ranks[j]);
            }
        }
    }

    /// For a row that is far longer than most.
    template <class Key, class Load, class Store>
    KRYLITH_HD void sort_from_memory(const Key& key, const Load& load, const Store& store) const {
        const auto keys_from = [&](int first) {
            Keys keys;
            for (int j = 0; j < at_once; ++j) keys.of[j] = key(std::min(first + j, length_ - 1));
            for (int j = 1; j < at_once; ++j) keys.of[j] = first + j < length_ ? keys.of[j] : highest;
            return keys;
        };
        rank_own(key, keys_from, [&](int k, int rank) { store(rank, key(k), load(k, key(k))); });
    }

    int step_;
    int lane_;
    int length_;
};

}  // namespace krylith
