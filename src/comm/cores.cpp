#include "comm/cores.hpp"

#include <fmt/core.h>
#include <omp.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "comm/own_cores.hpp"

namespace krylith {

CoreShare share_cores(const Communicator& ranks, bool on_gpu) {
    const Communicator node = ranks.node();
    const cpu_set_t mine = cores_of_rank();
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
    if (threads_are_bound() && CPU_COUNT(&mine) > 1 && *std::max_element(users.begin(), users.end()) > 1) {
        result.hint =
            "OMP_PROC_BIND or OMP_PLACES puts the threads of several ranks on the same processors; unset them, or give "
            "each rank its own with --map-by slot:PE=N for mpirun or --cpus-per-task for srun";
    } else if (CPU_COUNT(&mine) <= threads_of_one_core && 2 * used <= present) {
        result.hint = fmt::format(
            "the ranks are bound to {} of this node's {} processors; {} pass --bind-to none to mpirun or "
            "--cpus-per-task to srun",
            used, present,
            on_gpu ? "reading, copies to the GPU and NCCL's network thread are faster with more, so"
                   : "to use the rest, start more ranks, or");
    }
    return result;
}

}  // namespace krylith
