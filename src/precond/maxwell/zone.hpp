#pragma once

#include "precond/maxwell/real_form.hpp"
#include "precond/maxwell/star_search.hpp"

namespace krylith::maxwell {

/// Where a rank searches for stars: its own edges, then those of other ranks within some steps of them.
struct Zone {
    /// Collective.
    static Zone around(const RealCsr& a, int steps);

    HaloPlan halo;
    /// Scaled to a unit diagonal. Columns outside the zone, and those without a positive diagonal, are -1.
    LocalCsr<double> matrix;
    Buffer<double> scales;       ///< that did so; 0 for an edge that takes no part
    Buffer<LocalIndex> numbers;  ///< global
};

/// Collective. Calls `job(i, search)` on the device for each i below `count`.
template <class Job>
void run_searches(const Workers& workers, Index count, const Job& job) {
    Device& device = workers.device();
    // About as many as a large GPU holds at once.
    constexpr Index most_warps = 4096;
    const bool pooled = !device.works_in_host_memory();
    const auto affordable = [&] { return static_cast<Index>(device.free_bytes() / 8 / sizeof(StarMemory)) + 8; };
    const Index warps = pooled ? std::min({count, most_warps, affordable()}) : count;
    const Buffer<StarMemory> pool = workers.allocate<StarMemory>(pooled ? warps : 0);
    device.run(Warp::elements(device, warps), Searches<Job>{job, count, warps, pool.data()});
}

}  // namespace krylith::maxwell
