#pragma once

#include <bit>
#include <cstdint>
#include <utility>

#include "core/types.hpp"

namespace krylith {

/// A pseudo-random permutation of 0 .. count - 1 that needs no table: a Feistel network on the next power of four,
/// repeated until the result is in range (cycle walking).
class Shuffle {
public:
    explicit Shuffle(Index count)
        : count_(count),
          half_bits_((static_cast<unsigned>(std::bit_width(static_cast<std::uint64_t>(count - 1))) + 1) / 2) {}

    [[nodiscard]] Index forward(Index position) const { return walk(position, false); }
    [[nodiscard]] Index backward(Index position) const { return walk(position, true); }

private:
    [[nodiscard]] Index walk(Index position, bool reversed) const {
        constexpr std::uint64_t rounds = 4;
        const std::uint64_t mask = (std::uint64_t{1} << half_bits_) - 1;
        do {
            std::uint64_t left = static_cast<std::uint64_t>(position) >> half_bits_;
            std::uint64_t right = static_cast<std::uint64_t>(position) & mask;
            for (std::uint64_t round = 0; round < rounds; ++round) {
                left ^= scramble(right * rounds + (reversed ? rounds - 1 - round : round)) & mask;
                std::swap(left, right);
            }
            // With the last swap undone, the inverse is the same network with its keys reversed.
            position = static_cast<Index>(right << half_bits_ | left);
        } while (position >= count_);
        return position;
    }

    Index count_;
    unsigned half_bits_;
};

}  // namespace krylith
