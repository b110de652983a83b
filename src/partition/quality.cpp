#include "partition/quality.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "core/errors.hpp"

namespace krylith {
namespace {

/// A part has a row with an entry in this column.
struct Need {
    Index column;
    Index part;

    bool operator==(const Need&) const = default;
    bool operator<(const Need& other) const { return std::pair(column, part) < std::pair(other.column, other.part); }
};

/// What passes between a part and a peer. A part's link with itself holds its nonzeros as `sent`.
struct Link {
    int part;
    int peer;
    Index sent;
    Index received;
};

template <class Items>
void keep_distinct(Items& items) {
    std::sort(items.begin(), items.end());
    items.erase(std::unique(items.begin(), items.end()), items.end());
}

/// Collective. Sends each item to the rank that `destination` names for it; `items` must be in that order.
template <class Item, class Destination>
HostArray<Item> deliver(const Communicator& ranks, const std::vector<Item>& items, Destination destination) {
    std::vector<Index> counts(ranks.size());
    for (const Item& item : items) ++counts[destination(item)];
    return ranks.exchange(items.data(), counts, ranks.incoming_counts(counts));
}

std::vector<Need> local_needs(const RowPattern& pattern, std::span<const int> row_parts) {
    std::vector<Need> needs;
    for (Index row = 0; row < pattern.rows(); ++row) {
        for (const Index column : pattern.row(row)) {
            const Index local = column - pattern.first_row;
            const bool known_at_hand = local >= 0 && local < pattern.rows() && row_parts[local] == row_parts[row];
            if (!known_at_hand) needs.push_back({column, row_parts[row]});
        }
    }
    keep_distinct(needs);
    return needs;
}

using Volumes = std::map<std::pair<int, int>, Index>;  ///< by sender and receiver

/// Collective. The traffic that carries the vector entries of this rank's rows.
Volumes local_volumes(const Communicator& ranks, const RowPattern& pattern, std::span<const int> row_parts, int parts) {
    const RowPartition holders = holders_of(ranks, pattern);
    ranks.agree([&] {
        if (std::ssize(row_parts) != pattern.rows()) {
            refuse("the partition names {} rows on rank {}, which holds {}", row_parts.size(), ranks.rank(),
                   pattern.rows());
        }
    });
    check_parts(ranks, pattern.first_row, row_parts, parts);

    std::vector<Need> needs;
    ranks.agree([&] { needs = local_needs(pattern, row_parts); });
    auto asked = deliver(ranks, needs, [&](const Need& need) { return holders.owner(need.column); });
    keep_distinct(asked);

    Volumes volumes;
    for (const Need& need : asked) {
        const int sender = row_parts[need.column - pattern.first_row];
        if (sender != need.part) ++volumes[{sender, static_cast<int>(need.part)}];
    }
    return volumes;
}

/// Collective. Shares the parts out over the ranks, and gives each the complete links of its parts, sorted.
std::vector<Link> total_links(const Communicator& ranks, std::vector<Link> links, int parts) {
    const auto by_part = [](const Link& a, const Link& b) {
        return std::pair(a.part, a.peer) < std::pair(b.part, b.peer);
    };
    const RowPartition keepers = RowPartition::even(parts, ranks.size());
    std::sort(links.begin(), links.end(), by_part);
    auto shares = deliver(ranks, links, [&](const Link& link) { return keepers.owner(link.part); });
    std::sort(shares.begin(), shares.end(), by_part);

    std::vector<Link> totals;
    for (const Link& share : shares) {
        if (totals.empty() || by_part(totals.back(), share)) totals.push_back({share.part, share.peer, 0, 0});
        totals.back().sent += share.sent;
        totals.back().received += share.received;
    }
    return totals;
}

}  // namespace

void check_parts(const Communicator& ranks, Index first_row, std::span<const int> row_parts, int parts) {
    ranks.agree([&] {
        const auto bad = std::ranges::find_if(row_parts, [&](int part) { return part < 0 || part >= parts; });
        if (bad == row_parts.end()) return;
        refuse("the partition gives row {} to rank {}, but the ranks are 0 to {}; use a partition made for {} ranks",
               first_row + (bad - row_parts.begin()), *bad, parts - 1, parts);
    });
}

PartitionQuality partition_quality(const Communicator& ranks, const RowPattern& pattern, std::span<const int> row_parts,
                                   int parts) {
    std::vector<Link> links;
    for (const auto& [ends, values] : local_volumes(ranks, pattern, row_parts, parts)) {
        links.push_back({ends.first, ends.second, values, 0});
        links.push_back({ends.second, ends.first, 0, values});
    }
    std::map<int, Index> loads;
    for (Index row = 0; row < pattern.rows(); ++row) loads[row_parts[row]] += std::ssize(pattern.row(row));
    for (const auto& [part, load] : loads) links.push_back({part, part, load, 0});

    PartitionQuality mine;
    Index fullest = 0;
    Link running{-1, -1, 0, 0};
    int neighbours = 0;
    for (const Link& link : total_links(ranks, std::move(links), parts)) {
        if (link.part != running.part) {
            running = {link.part, link.part, 0, 0};
            neighbours = 0;
        }
        if (link.peer == link.part) {
            fullest = std::max(fullest, link.sent);
            continue;
        }
        running.sent += link.sent;
        running.received += link.received;
        mine.halo_values += link.sent;
        mine.most_values = std::max({mine.most_values, running.sent, running.received});
        mine.most_neighbours = std::max(mine.most_neighbours, ++neighbours);
    }
    const auto nonzeros = static_cast<double>(ranks.sum(pattern.entries()));
    const auto most_nonzeros = static_cast<double>(ranks.max(fullest));
    return {.halo_values = ranks.sum(mine.halo_values),
            .most_values = ranks.max(mine.most_values),
            .most_neighbours = ranks.max(mine.most_neighbours),
            .imbalance = nonzeros > 0 ? most_nonzeros * parts / nonzeros : 1};
}

std::vector<Traffic> gather_traffic(const Communicator& ranks, const RowPattern& pattern,
                                    std::span<const int> row_parts, int parts) {
    std::vector<Link> links;
    for (const auto& [ends, values] : local_volumes(ranks, pattern, row_parts, parts)) {
        links.push_back({ends.first, ends.second, values, 0});
    }
    std::vector<Traffic> traffic;
    for (const Link& link : total_links(ranks, std::move(links), parts)) {
        traffic.push_back({link.part, link.peer, link.sent});
    }
    const auto all = deliver(ranks, traffic, [](const Traffic&) { return 0; });
    return {all.begin(), all.end()};
}

std::vector<int> row_block_parts(const Communicator& ranks, const RowPattern& pattern, int parts) {
    if (parts < 1) refuse("a partition needs at least one part, not {}", parts);
    Index local_weight = 0;
    for (Index row = 0; row < pattern.rows(); ++row) local_weight += pattern.weight(row);
    Index before = ranks.sum_before(local_weight);
    const auto total = static_cast<double>(ranks.sum(local_weight));

    std::vector<int> row_parts(pattern.rows());
    for (Index row = 0; row < pattern.rows(); ++row) {
        const double middle = static_cast<double>(before) + 0.5 * static_cast<double>(pattern.weight(row));
        row_parts[row] = std::min(parts - 1, static_cast<int>(middle / total * parts));
        before += pattern.weight(row);
    }
    return row_parts;
}

}  // namespace krylith
