#pragma once

#include "comm/context.hpp"

namespace krylith::bench {

/// A message of b bytes takes latency_seconds + b / bytes_per_second.
struct Link {
    double latency_seconds = 0;
    double bytes_per_second = 0;
};

struct LinkTest {
    Link link;
    bool correct = true;  ///< whether all values that reached this rank were right
};

// Each is collective, needs two ranks or more, and uses the solver's own collectives on device memory.

/// A sum over all ranks. Its times are the same on every rank.
LinkTest test_all_reduce(const Context& context);

/// An exchange between this rank and the next, the last rank's next being the first. Half the links are busy at a
/// time, so that a slow one does not hold up the others. The bandwidth is that of each direction.
LinkTest test_exchange(const Context& context);

/// Collective, on any number of ranks. The bytes that this rank's device reads and writes in a second of copying,
/// while all others copy too.
double copy_rate(const Context& context);

}  // namespace krylith::bench
