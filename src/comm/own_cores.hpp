#pragma once

// What a process can learn of its cores without MPI.

#include <sched.h>

namespace krylith {

/// How many cores' worth of time the container may use.
double quota_in_cores();
/// Whether OpenMP binds its threads to places.
bool threads_are_bound();
cpu_set_t cores_of_rank();

/// As share_cores, but it takes the launcher's word for the other tasks of the node. OMP_NUM_THREADS lowers the count
/// no further than to `least`.
int threads_of_process(int least = 1);

}  // namespace krylith
