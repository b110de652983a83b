#pragma once

#include <span>
#include <vector>

#include "partition/row_pattern.hpp"

namespace krylith {

/// What a sparse product costs under a partition.
struct PartitionQuality {
    Index halo_values = 0;    ///< values that one product sends, summed over the parts
    Index most_values = 0;    ///< the most that any part sends, or receives
    int most_neighbours = 0;  ///< the most parts that any part sends to or receives from
    double imbalance = 1;     ///< the nonzeros of the fullest part over the mean; 1 is perfect
};

/// The values that one part sends to another in a sparse product.
struct Traffic {
    int from = 0;
    int to = 0;
    Index values = 0;
};

/// Collective. `row_parts` has a part, from 0 to `parts` - 1, for each local row.
PartitionQuality partition_quality(const Communicator& ranks, const RowPattern& pattern, std::span<const int> row_parts,
                                   int parts);

/// Collective. All traffic between parts, each ordered pair once, on rank 0; nothing on the others.
std::vector<Traffic> gather_traffic(const Communicator& ranks, const RowPattern& pattern,
                                    std::span<const int> row_parts, int parts);

/// Collective. A part for each local row: consecutive blocks with about the same number of nonzeros.
std::vector<int> row_block_parts(const Communicator& ranks, const RowPattern& pattern, int parts);

/// Collective. Refuses an entry of `row_parts` that is not from 0 to `parts` - 1.
void check_parts(const Communicator& ranks, Index first_row, std::span<const int> row_parts, int parts);

}  // namespace krylith
