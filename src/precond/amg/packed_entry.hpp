#pragma once

#include <cstdint>

#include "core/scalar.hpp"

namespace krylith::amg {

/// An entry of a transfer in one word: a value between -2 and 2 in fixed point, above the distance of its column from
/// the lowest of its slice.
struct PackedEntry {
    static constexpr int distance_bits = 20;
    static constexpr float unit = 1.0F / 1024;

    std::uint32_t word = 0;

    /// To a whole number of units.
    KRYLITH_HD static double rounded(double value) { return std::rint(value / unit) * unit; }

    KRYLITH_HD static bool fits(float value, LocalIndex distance) {
        return std::fabs(value) < 2 && std::rint(value / unit) == value / unit && distance >> distance_bits == 0;
    }
    KRYLITH_HD static PackedEntry of(float value, LocalIndex distance) {
        return {static_cast<std::uint32_t>(static_cast<int>(value / unit) << distance_bits | distance)};
    }

    [[nodiscard]] KRYLITH_HD float units() const { return static_cast<float>(static_cast<int>(word) >> distance_bits); }
    [[nodiscard]] KRYLITH_HD std::uint32_t distance() const { return word % (1U << distance_bits); }
};

}  // namespace krylith::amg
