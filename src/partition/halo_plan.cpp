#include "partition/halo_plan.hpp"

namespace krylith {

HaloPlan::HaloPlan(const Communicator& ranks, const RowPartition& partition, std::vector<Index> sorted_ghosts)
    : ghost_columns(std::move(sorted_ghosts)), receive_counts(ranks.size()) {
    auto first = ghost_columns.begin();
    for (int peer = 0; peer < ranks.size(); ++peer) {
        const auto end = std::lower_bound(first, ghost_columns.end(), partition.end(peer));
        receive_counts[peer] = end - first;
        first = end;
    }
    send_counts = ranks.incoming_counts(receive_counts);
    const HostArray<Index> wanted = ranks.exchange(ghost_columns.data(), receive_counts, send_counts);
    send_rows.reserve(wanted.size());
    for (const Index row : wanted) send_rows.push_back(static_cast<LocalIndex>(row - partition.first(ranks.rank())));
}

}  // namespace krylith
