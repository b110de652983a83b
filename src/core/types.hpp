#pragma once

#include <cstdint>

/// Marks a function that runs on the host and on the GPU.
#ifdef __CUDACC__
#define KRYLITH_HD __host__ __device__ __forceinline__
#else
#define KRYLITH_HD inline
#endif

namespace krylith {

using Index = std::int64_t;       ///< a global row or column, or a count of entries
using LocalIndex = std::int32_t;  ///< a row or column of one rank

template <class I>
KRYLITH_HD constexpr I ceil_divide(I value, I divisor) {
    return (value + divisor - 1) / divisor;
}

/// A well-mixed 64-bit function of `key` (the SplitMix64 finaliser).
KRYLITH_HD constexpr std::uint64_t scramble(std::uint64_t key) {
    key += 0x9e3779b97f4a7c15ULL;
    key = (key ^ (key >> 30U)) * 0xbf58476d1ce4e5b9ULL;
    key = (key ^ (key >> 27U)) * 0x94d049bb133111ebULL;
    return key ^ (key >> 31U);
}

/// A number in [-1, 1) that depends on `seed` and `position` alone, so on no rank count or device.
KRYLITH_HD constexpr double noise(std::uint64_t seed, Index position) {
    return static_cast<double>(scramble(scramble(seed) + static_cast<std::uint64_t>(position)) >> 11U) * 0x1p-52 - 1;
}

}  // namespace krylith
