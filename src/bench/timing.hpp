#pragma once

#include <algorithm>
#include <array>

#include "comm/context.hpp"
#include "core/stopwatch.hpp"

namespace krylith::bench {

/// Collective. The seconds that one call of `enqueue` takes the slowest rank: the median of five rounds of
/// `calls` each, after one to warm up.
template <class Enqueue>
double seconds_per_call(const Context& context, int calls, const Enqueue& enqueue) {
    std::array<double, 6> rounds{};
    for (double& seconds : rounds) {
        context.device().wait();
        context.ranks().barrier();
        const Stopwatch watch;
        for (int call = 0; call < calls; ++call) enqueue();
        context.device().wait();
        seconds = context.ranks().max(watch.seconds()) / calls;
    }
    std::sort(rounds.begin() + 1, rounds.end());
    return rounds[3];
}

}  // namespace krylith::bench
