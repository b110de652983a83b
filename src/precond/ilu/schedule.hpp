#pragma once

#include <span>
#include <vector>

#include "core/types.hpp"

namespace krylith::ilu {

/// An order of elimination, cut into levels. No two unknowns of a level are coupled, in either direction.
struct Schedule {
    std::vector<LocalIndex> unknowns;
    std::vector<LocalIndex> level_starts;  ///< and the end of the last
};

/// The pattern of a rank's rows in host memory. Columns past the last row are ignored.
struct BlockPattern {
    std::span<const Index> offsets;
    std::span<const LocalIndex> columns;
    std::span<const LocalIndex> row_of_column;  ///< the equation of each unknown
};

/// The level sets of the natural order where they are few or wide, which gives the natural order's factors.
/// Otherwise they are wrapped round a cycle of colours, which turns only a few couplings about.
Schedule plan_elimination(const BlockPattern& pattern);

}  // namespace krylith::ilu
