#include "partition/row_partition.hpp"

#include <numeric>

namespace krylith {

RowPartition RowPartition::from_counts(const Communicator& ranks, Index local_rows) {
    std::vector<Index> starts = ranks.gather_all(local_rows);
    starts.push_back(0);
    std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), Index{0});
    return RowPartition(std::move(starts));
}

RowPartition RowPartition::even(Index rows, int ranks) {
    std::vector<Index> starts(ranks + 1);
    for (int rank = 0; rank <= ranks; ++rank) starts[rank] = rows / ranks * rank + std::min<Index>(rank, rows % ranks);
    return RowPartition(std::move(starts));
}

}  // namespace krylith
