#pragma once

#include <vector>

#include "partition/row_partition.hpp"

namespace krylith {

/// Which entries of a vector this rank needs from others, and which of its own it sends.
struct HaloPlan {
    /// Collective. `sorted_ghosts` are global, distinct and owned by other ranks.
    HaloPlan(const Communicator& ranks, const RowPartition& partition, std::vector<Index> sorted_ghosts);

    std::vector<Index> ghost_columns;
    std::vector<Index> receive_counts;  ///< for each rank; its values arrive as one run of the ghosts
    std::vector<Index> send_counts;     ///< for each rank
    std::vector<LocalIndex> send_rows;  ///< in rank order
};

}  // namespace krylith
