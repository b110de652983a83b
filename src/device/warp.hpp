#pragma once

// A kernel may give each of its tasks to a warp, whose threads then read consecutive memory together. It runs over
// Warp::elements(device, tasks), and each element makes a Warp. On a CPU a warp is one thread, which takes all lanes.

#include "device/device.hpp"
#include "device/in_batches.hpp"

namespace krylith {

/// All threads of a warp must call `each`, `sync`, `min`, `max`, `sum`, `sum_before`, `all_bits` and `any_bits`
/// together.
class Warp {
public:
    static constexpr int lanes = 32;
#ifdef __CUDA_ARCH__
    static constexpr int threads = lanes;
#else
    static constexpr int threads = 1;
#endif

    /// What the threads keep for their lanes.
    template <class V>
    struct PerLane {
        V of[lanes / threads];
        KRYLITH_HD V& operator[](int lane) { return of[lane / threads]; }
    };

    static Index elements(const Device& device, Index tasks) {
        return device.works_in_host_memory() ? tasks : tasks * lanes;
    }

    KRYLITH_HD explicit Warp(Index element)
        : task(element / threads), rank(static_cast<int>(static_cast<std::uint64_t>(element) % threads)) {}

    [[nodiscard]] KRYLITH_HD bool leads() const { return rank == 0; }

    /// Shares out the calls of work(lane) for the first `count` lanes.
    template <class Work>
    KRYLITH_HD void each_lane(int count, const Work& work) const {
        if constexpr (threads == lanes) {
            if (rank < count) work(rank);
        } else {
            for (int lane = 0; lane < count; ++lane) work(lane);
        }
    }

    /// Shares out the calls of use(k, load(k)) for first <= k < end. See device/in_batches.hpp.
    template <int Batch = 8, class I, class Load, class Use>
    KRYLITH_HD void share(I first, I end, const Load& load, const Use& use) const {
        in_batches<Batch>(first + rank, end, threads, load, use);
    }

    /// Shares out the calls of work(k) for first <= k < end, and then calls `sync`.
    template <class Work>
    KRYLITH_HD void each(int first, int end, const Work& work) const {
        for (int k = first + rank; k < end; k += threads) work(k);
        sync();
    }

    /// What any thread has stored before this, all can read after it.
    KRYLITH_HD static void sync() {
#ifdef __CUDA_ARCH__
        __syncwarp();
#endif
    }

    template <class I>
    [[nodiscard]] KRYLITH_HD I min(I own) const {
#if __CUDA_ARCH__ >= 800
        if constexpr (sizeof(I) == 4) return __reduce_min_sync(~0U, own);
#endif
        return merged(own, [](I a, I b) { return a < b ? a : b; });
    }
    template <class I>
    [[nodiscard]] KRYLITH_HD I max(I own) const {
#if __CUDA_ARCH__ >= 800
        if constexpr (sizeof(I) == 4) return __reduce_max_sync(~0U, own);
#endif
        return merged(own, [](I a, I b) { return a > b ? a : b; });
    }
    template <class I>
    [[nodiscard]] KRYLITH_HD I sum(I own) const {
#if __CUDA_ARCH__ >= 800
        if constexpr (sizeof(I) == 4) return __reduce_add_sync(~0U, own);
#endif
        return merged(own, [](I a, I b) { return a + b; });
    }
    template <class I>
    [[nodiscard]] KRYLITH_HD I any_bits(I own) const {
#if __CUDA_ARCH__ >= 800
        if constexpr (sizeof(I) == 4) return __reduce_or_sync(~0U, own);
#endif
        return merged(own, [](I a, I b) { return a | b; });
    }
    [[nodiscard]] KRYLITH_HD unsigned all_bits(unsigned own) const { return ~any_bits(~own); }

    /// Over the threads of lower rank.
    template <class I>
    [[nodiscard]] KRYLITH_HD I sum_before(I own) const {
        I total = own;
#ifdef __CUDA_ARCH__
        for (int distance = 1; distance < lanes; distance *= 2) {
            const I lower = __shfl_up_sync(~0U, total, distance);
            if (rank >= distance) total += lower;
        }
#endif
        return total - own;
    }

    Index task;
    int rank;

private:
    template <class I, class Merge>
    KRYLITH_HD static I merged(I own, [[maybe_unused]] const Merge& merge) {
#ifdef __CUDA_ARCH__
        for (int distance = lanes / 2; distance > 0; distance /= 2)
            own = merge(own, __shfl_xor_sync(~0U, own, distance));
#endif
        return own;
    }
};

}  // namespace krylith
