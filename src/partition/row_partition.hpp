#pragma once

#include <algorithm>
#include <vector>

#include "comm/communicator.hpp"

namespace krylith {

/// Which consecutive rows each rank owns. A rank may own none.
class RowPartition {
public:
    /// `starts` has one entry for each rank, then the row count.
    explicit RowPartition(std::vector<Index> starts) : starts_(std::move(starts)) {}

    /// Collective: each rank names how many rows it has.
    static RowPartition from_counts(const Communicator& ranks, Index local_rows);
    static RowPartition even(Index rows, int ranks);

    [[nodiscard]] int ranks() const { return static_cast<int>(starts_.size()) - 1; }
    [[nodiscard]] Index global_rows() const { return starts_.back(); }
    [[nodiscard]] Index first(int rank) const { return starts_[rank]; }
    [[nodiscard]] Index end(int rank) const { return starts_[rank + 1]; }
    [[nodiscard]] Index count(int rank) const { return end(rank) - first(rank); }
    [[nodiscard]] int owner(Index row) const {
        return static_cast<int>(std::upper_bound(starts_.begin(), starts_.end(), row) - starts_.begin()) - 1;
    }

private:
    std::vector<Index> starts_;
};

}  // namespace krylith
