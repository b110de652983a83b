#pragma once

#include <bit>
#include <cstdint>

#include "core/types.hpp"

namespace krylith {

KRYLITH_HD int count_bits(std::uint64_t word) {
#ifdef __CUDA_ARCH__
    return __popcll(word);
#else
    return std::popcount(word);
#endif
}

/// Of a word that is not zero.
KRYLITH_HD int lowest_bit(std::uint64_t word) { return count_bits(~word & (word - 1)); }

}  // namespace krylith
