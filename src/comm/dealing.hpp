#pragma once

#include <algorithm>

#include "core/types.hpp"

namespace krylith {

/// The rows or the columns of a matrix that is dealt to the parts of a grid in blocks, and a range of them.
struct Dealing {
    static constexpr int all_parts = -1;

    Index first = 0;  ///< of the range
    Index length = 0;
    Index first_block = 1;  ///< the length of the matrix's first block
    Index block = 1;
    int first_part = 0;  ///< that has the first block; or `all_parts`, if each has a copy of everything
    int parts = 1;

    /// Consecutive indices of the range that lie one after the other on a part.
    struct Run {
        Index length;
        int part;
        Index local;
    };

    /// The longest that starts at this index of the range.
    [[nodiscard]] Run run_at(Index index) const;
    /// How many of the matrix's indices below `end` a part has.
    [[nodiscard]] Index count_before(int part, Index end) const;
};

inline Index Dealing::count_before(int part, Index end) const {
    if (first_part == all_parts) return end;
    // The first block is made a whole one, by indices that are then left out of the count.
    const Index added = block - first_block;
    const Index turn = (part - first_part + parts) % parts;
    if (end <= first_block) return turn == 0 ? end : 0;
    const Index round = block * parts;
    const Index shifted = end + added;
    return shifted / round * block + std::clamp<Index>(shifted % round - turn * block, 0, block) -
           (turn == 0 ? added : 0);
}

inline Dealing::Run Dealing::run_at(Index index) const {
    const Index global = first + index;
    if (first_part == all_parts || parts == 1) return {length - index, parts == 1 ? 0 : all_parts, global};
    const Index blocks_before = global < first_block ? 0 : 1 + (global - first_block) / block;
    const auto part = static_cast<int>((first_part + blocks_before) % parts);
    return {std::min(length - index, first_block + blocks_before * block - global), part, count_before(part, global)};
}

}  // namespace krylith
