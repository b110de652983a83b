#include "comm/own_cores.hpp"

#include <omp.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <vector>

#include "comm/launcher.hpp"

namespace krylith {

double quota_in_cores() {
    double allowed = 0;
    double period = 0;
    return std::ifstream("/sys/fs/cgroup/cpu.max") >> allowed >> period ? allowed / period : CPU_SETSIZE;
}

bool threads_are_bound() { return omp_get_proc_bind() != omp_proc_bind_false && omp_get_num_places() > 0; }

// Under OMP_PROC_BIND this thread is confined to one of OpenMP's places, and the rank's other threads take the rest.
cpu_set_t cores_of_rank() {
    constexpr int all_on_the_first_place = 2;  // omp_proc_bind_primary, by its older name omp_proc_bind_master
    cpu_set_t cores;
    CPU_ZERO(&cores);
    sched_getaffinity(0, sizeof cores, &cores);
    if (!threads_are_bound() || omp_get_proc_bind() == all_on_the_first_place) return cores;
    for (int place = 0; place < omp_get_num_places(); ++place) {
        std::vector<int> members(omp_get_place_num_procs(place));
        omp_get_place_proc_ids(place, members.data());
        for (const int core : members) CPU_SET(core, &cores);
    }
    return cores;
}

int threads_of_process(int least) {
    const cpu_set_t cores = cores_of_rank();
    const double share = std::min<double>(quota_in_cores(), sysconf(_SC_NPROCESSORS_ONLN)) / place_on_node().tasks;
    const int own = std::clamp(static_cast<int>(share), 1, std::max(1, CPU_COUNT(&cores)));
    return std::getenv("OMP_NUM_THREADS") != nullptr ? std::max(omp_get_max_threads(), std::min(least, own)) : own;
}

}  // namespace krylith
