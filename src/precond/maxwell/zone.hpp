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
    constexpr Index most_workers = 98304;
    const bool pooled = !device.works_in_host_memory();
    const auto affordable = [&] { return static_cast<Index>(device.free_bytes() / 8 / sizeof(StarSearch)) + 256; };
    const Index threads = pooled ? std::min({count, most_workers, affordable()}) : count;
    const Buffer<StarSearch> pool = workers.allocate<StarSearch>(pooled ? threads : 0);
    device.run(threads, Searches<Job>{job, count, threads, pool.data()});
}

}  // namespace krylith::maxwell
