#pragma once

#include "device/device.hpp"

namespace krylith {

/// Shares each row of a CSR matrix among a few threads, which then write whole memory sectors of a GPU together.
struct RowLanes {
    int shift;

    explicit RowLanes(const Device& device) : shift(device.queue() != nullptr ? 3 : 0) {}

    [[nodiscard]] KRYLITH_HD int count() const { return 1 << shift; }
    /// Of the elements that a kernel runs over.
    [[nodiscard]] KRYLITH_HD Index row(Index element) const { return element >> shift; }
    [[nodiscard]] KRYLITH_HD int lane(Index element) const { return static_cast<int>(element & (count() - 1)); }
};

}  // namespace krylith
