#include "comm/gpu_map.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "comm/host.hpp"
#include "core/errors.hpp"

namespace krylith {
namespace {

/// A largest matching of one node's ranks to its GPUs, by augmenting paths (Kuhn, 1955).
class NodeMatching {
public:
    NodeMatching(std::span<const RankSite> sites, const std::vector<int>& ranks, std::vector<int>& ordinals)
        : sites_(sites), ordinals_(ordinals) {
        std::vector<int> left_over;
        for (const int rank : ranks) {
            std::set<GpuIdentity> tried;
            if (!seat(rank, tried)) left_over.push_back(rank);
        }
        std::map<GpuIdentity, int> guests;
        for (const int rank : left_over) {
            const std::vector<GpuIdentity>& gpus = sites[rank].gpus;
            const auto least = std::min_element(gpus.begin(), gpus.end(),
                                                [&](const auto& a, const auto& b) { return guests[a] < guests[b]; });
            ++guests[*least];
            ordinals[rank] = static_cast<int>(least - gpus.begin());
        }
    }

    /// The GPUs in use, each with the rank that had it first.
    [[nodiscard]] const std::map<GpuIdentity, int>& owners() const { return owners_; }

private:
    bool seat(int rank, std::set<GpuIdentity>& tried) {
        const std::vector<GpuIdentity>& gpus = sites_[rank].gpus;
        auto found = std::find_if(gpus.begin(), gpus.end(), [&](const auto& gpu) { return !owners_.contains(gpu); });
        if (found == gpus.end()) {
            found = std::find_if(gpus.begin(), gpus.end(), [&](const auto& gpu) {
                return tried.insert(gpu).second && seat(owners_[gpu], tried);
            });
        }
        if (found == gpus.end()) return false;
        owners_[*found] = rank;
        ordinals_[rank] = static_cast<int>(found - gpus.begin());
        return true;
    }

    std::span<const RankSite> sites_;
    std::vector<int>& ordinals_;
    std::map<GpuIdentity, int> owners_;
};

}  // namespace

GpuMap map_gpus(std::span<const RankSite> sites) {
    std::map<int, std::vector<int>> nodes;
    for (int rank = 0; rank < std::ssize(sites); ++rank) nodes[sites[rank].node].push_back(rank);

    GpuMap map{std::vector<int>(sites.size()), "", "", nodes.size() == 1};
    for (const auto& [node, ranks] : nodes) {
        const NodeMatching matching(sites, ranks, map.ordinals);
        const std::size_t used = matching.owners().size();
        const std::string& host = sites[ranks.front()].host;
        if (used < ranks.size() && map.shortage.empty()) {
            map.shortage = fmt::format(
                "{} ranks on {} have {} GPU{} between them; start one rank for each GPU, or pass --share-gpu (slow, "
                "for testing) or --device cpu",
                ranks.size(), host, used, used == 1 ? "" : "s");
        }
        for (const int rank : ranks) {
            const std::vector<GpuIdentity>& gpus = sites[rank].gpus;
            const auto seen = std::count_if(gpus.begin(), gpus.end(),
                                            [&](const auto& gpu) { return matching.owners().contains(gpu); });
            if (std::cmp_equal(seen, used) || !map.warning.empty()) continue;
            map.warning = fmt::format(
                "rank {} sees only {} of the {} GPUs in use on {}, so NCCL may lose NVLink or fail; with Slurm, ask "
                "for --gpus-per-node and --gpu-bind=none rather than --gpus-per-task, and give all ranks the same "
                "CUDA_VISIBLE_DEVICES",
                rank, seen, used, host);
        }
    }
    return map;
}

GpuMap map_gpus(std::span<const RankSite> sites, std::span<const GpuWish> wishes, bool share_gpu) {
    const GpuMap plain = map_gpus(sites);
    std::vector<RankSite> wished(sites.begin(), sites.end());
    for (std::size_t rank = 0; rank < sites.size(); ++rank) {
        std::vector<GpuIdentity>& gpus = wished[rank].gpus;
        std::rotate(gpus.begin(), gpus.begin() + wishes[rank].ordinal, gpus.end());
        if (wishes[rank].chosen) gpus.resize(1);
    }
    GpuMap map = map_gpus(wished);
    if (!map.shortage.empty() && !share_gpu) {
        map = plain;
        map.warning = "several ranks have the same current CUDA device, so each took a GPU by its place on the node";
        return map;
    }
    for (std::size_t rank = 0; rank < sites.size(); ++rank) {
        map.ordinals[rank] = (map.ordinals[rank] + wishes[rank].ordinal) % static_cast<int>(sites[rank].gpus.size());
    }
    map.warning = plain.warning;
    return map;
}

int ranks_on_gpu_of(int rank, std::span<const RankSite> sites, const GpuMap& map) {
    const auto gpu_of = [&](int any) { return std::pair(sites[any].node, sites[any].gpus[map.ordinals[any]]); };
    int count = 0;
    for (int other = 0; other < std::ssize(sites); ++other) count += gpu_of(other) == gpu_of(rank) ? 1 : 0;
    return count;
}

void check_sharing(const GpuMap& map, bool share_gpu) {
    if (map.shortage.empty()) return;
    if (!share_gpu) refuse("{}", map.shortage);
    if (!map.one_node) {
        refuse("--share-gpu needs all ranks on one node; start one rank for each GPU, or pass --device cpu");
    }
}

std::vector<RankSite> gather_sites(const Communicator& ranks, const std::vector<GpuIdentity>& gpus) {
    struct Place {
        int node;
        HostName host;
        std::size_t gpus;
    };
    std::vector<RankSite> sites;
    std::size_t most = 0;
    for (const Place& place : ranks.gather_all(Place{ranks.node().min(ranks.rank()), host_name(), gpus.size()})) {
        sites.push_back({place.node, place.host.data(), std::vector<GpuIdentity>(place.gpus)});
        most = std::max(most, place.gpus);
    }
    for (std::size_t ordinal = 0; ordinal < most; ++ordinal) {
        const auto all = ranks.gather_all(ordinal < gpus.size() ? gpus[ordinal] : GpuIdentity{});
        for (std::size_t rank = 0; rank < sites.size(); ++rank) {
            if (ordinal < sites[rank].gpus.size()) sites[rank].gpus[ordinal] = all[rank];
        }
    }
    return sites;
}

}  // namespace krylith
