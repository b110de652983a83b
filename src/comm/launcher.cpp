#include "comm/launcher.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace krylith {

int tasks_launched() {
    // mpirun may run inside a step of Slurm's, so its word comes first. SLURM_NTASKS describes the whole allocation.
    if (const char* count = std::getenv("OMPI_COMM_WORLD_SIZE")) return std::max(1, std::atoi(count));
    if (std::getenv("SLURM_PTY_PORT") != nullptr) return 1;  // typed into the shell of srun --pty
    for (const char* name : {"PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
        if (const char* count = std::getenv(name)) return std::max(1, std::atoi(count));
    }
    return 1;
}

PlaceOnNode place_on_node() {
    // Slurm lists the tasks of all nodes, as in "4(x2),3", and the first count serves for each.
    for (const auto& [task, tasks] : {std::pair{"OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"},
                                      {"MPI_LOCALRANKID", "MPI_LOCALNRANKS"},
                                      {"PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE"},
                                      {"SLURM_LOCALID", "SLURM_STEP_TASKS_PER_NODE"}}) {
        const char* place = std::getenv(task);
        const char* count = std::getenv(tasks);
        if (place != nullptr)
            return {std::max(0, std::atoi(place)), count != nullptr ? std::max(1, std::atoi(count)) : 1};
    }
    return {};
}

}  // namespace krylith
