#include "comm/context.hpp"

#include <set>

#include "comm/cores.hpp"
#include "core/errors.hpp"
#include "device/create.hpp"

namespace krylith {

Context::Context(MPI_Comm parent, DeviceChoice choice, bool share_gpu) : ranks_(parent) {
    const CoreShare cores = share_cores(ranks_);
    VisibleGpus gpus;
    if (choice != DeviceChoice::cpu) ranks_.agree([&] { gpus = visible_gpus(); });

    const int first_without = ranks_.min(gpus.identities.empty() ? ranks_.rank() : ranks_.size());
    if (first_without < ranks_.size()) {
        ranks_.broadcast(gpus.why_none, first_without);
        const std::string lack = fmt::format("rank {} has no GPU ({})", first_without, gpus.why_none);
        if (choice == DeviceChoice::gpu) refuse("--device gpu was given, but {}; use --device cpu or auto", lack);
        if (choice == DeviceChoice::automatic) notes_.push_back("running on the CPU, because " + lack);
        if (!cores.hint.empty()) notes_.push_back(cores.hint);
        device_ = make_cpu_device(cores.threads);
        collectives_ = make_mpi_collectives(ranks_);
        return;
    }

    const Communicator node = ranks_.node();
    const int ordinal = node.rank() % static_cast<int>(gpus.identities.size());
    const std::vector<GpuIdentity> taken = node.gather_all(gpus.identities[ordinal]);
    const auto distinct = static_cast<int>(std::set(taken.begin(), taken.end()).size());
    const bool doubled_up = ranks_.any(distinct < node.size());
    ranks_.agree([&] {
        if (distinct < node.size() && !share_gpu) {
            refuse(
                "{} ranks on one node have {} GPU{} between them; start one rank for each GPU, or pass --share-gpu "
                "(slow, for testing) or --device cpu",
                node.size(), distinct, distinct == 1 ? "" : "s");
        }
        if (doubled_up && node.size() < ranks_.size()) refuse("--share-gpu needs all ranks on one node");
    });
    if (distinct > static_cast<int>(gpus.identities.size())) {
        notes_.emplace_back(
            "each rank sees only its own GPU, so NCCL may lose NVLink or fail; with Slurm, ask for --gpus-per-node "
            "and --gpu-bind=none rather than --gpus-per-task");
    }
    start_on_gpu(ordinal, cores.threads, doubled_up);
}

void Context::start_on_gpu(int ordinal, int threads, bool doubled_up) {
    ranks_.agree([&] { device_ = make_gpu_device(ordinal, threads); });
    // NCCL takes over half a second to start, and one rank has no use for it.
    collectives_ =
        ranks_.size() == 1 ? make_mpi_collectives(ranks_) : make_nccl_collectives(ranks_, *device_, doubled_up);
}

}  // namespace krylith
