#pragma once

#include <span>
#include <string>
#include <vector>

#include "comm/communicator.hpp"
#include "device/create.hpp"

namespace krylith {

/// Where a rank runs, and what its scheduler shows it.
struct RankSite {
    int node;  ///< the same for the ranks that share memory; containers may give them different host names
    std::string host;
    std::vector<GpuIdentity> gpus;
};

struct GpuMap {
    std::vector<int> ordinals;  ///< each rank's GPU, counted among those that it sees
    std::string shortage;       ///< if ranks have to share a GPU: where, and the ways out
    std::string warning;        ///< if a rank cannot see the GPU of another on its node
    bool one_node = true;
};

/// Gives each rank a GPU of its own wherever that can be done: the one at its place on the node, unless another
/// rank has no other. Ranks that are left over take the least used that they see. Every rank sees at least one.
GpuMap map_gpus(std::span<const RankSite> sites);

/// The GPU that a rank would like, counted among those that it sees.
struct GpuWish {
    int ordinal = 0;
    bool chosen = false;  ///< by the calling program, which has made it current
};

/// The same, starting from each rank's wish. A chosen GPU is kept, unless ranks that may not share one have chosen it.
GpuMap map_gpus(std::span<const RankSite> sites, std::span<const GpuWish> wishes, bool share_gpu);

/// How many ranks the map puts on the GPU of that one.
int ranks_on_gpu_of(int rank, std::span<const RankSite> sites, const GpuMap& map);

/// Refuses a map in which ranks share a GPU, unless they may and can.
void check_sharing(const GpuMap& map, bool share_gpu);

/// Collective. Every rank's site, given the GPUs that this one sees.
std::vector<RankSite> gather_sites(const Communicator& ranks, const std::vector<GpuIdentity>& gpus);

}  // namespace krylith
