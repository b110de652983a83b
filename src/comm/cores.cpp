#include "comm/cores.hpp"

#include <fmt/core.h>
#include <omp.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>

namespace krylith {
namespace {

/// How many cores' worth of time the container may use.
double quota_in_cores() {
    double allowed = 0;
    double period = 0;
    return std::ifstream("/sys/fs/cgroup/cpu.max") >> allowed >> period ? allowed / period : CPU_SETSIZE;
}

}  // namespace

CoreShare share_cores(const Communicator& ranks) {
    const Communicator node = ranks.node();
    cpu_set_t mine;
    CPU_ZERO(&mine);
    sched_getaffinity(0, sizeof mine, &mine);
    std::vector<int> users(CPU_SETSIZE);
    for (int core = 0; core < CPU_SETSIZE; ++core) users[core] = CPU_ISSET(core, &mine) ? 1 : 0;
    node.sum_each(std::span(users));
    if (std::getenv("OMP_NUM_THREADS") != nullptr) return {omp_get_max_threads(), ""};

    double share = 0;
    for (int core = 0; core < CPU_SETSIZE; ++core) share += CPU_ISSET(core, &mine) ? 1.0 / users[core] : 0;
    share = std::min(share, quota_in_cores() / node.size());
    CoreShare result{std::max(1, static_cast<int>(share + 1e-6)), ""};

    constexpr int threads_of_one_core = 2;
    const auto used = std::count_if(users.begin(), users.end(), [](int count) { return count > 0; });
    const auto present = sysconf(_SC_NPROCESSORS_ONLN);
    if (CPU_COUNT(&mine) <= threads_of_one_core && 2 * used <= present) {
        result.hint = fmt::format(
            "the ranks are bound to {} of this node's {} processors; to use the rest, start more ranks, or pass "
            "--bind-to none to mpirun or --cpus-per-task to srun",
            used, present);
    }
    return result;
}

}  // namespace krylith
