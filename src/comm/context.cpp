#include "comm/context.hpp"

#include "comm/cores.hpp"
#include "comm/gpu_map.hpp"
#include "core/errors.hpp"
#include "device/create.hpp"
#include "device/interop.hpp"

namespace krylith {
namespace {

/// A part of the job cannot ask the other parts which GPUs they take, so its ranks go by their places in the whole.
GpuWish wish_of(const Communicator& ranks, int visible) {
    if (const std::optional<int> current = current_gpu()) return {*current, true};
    int place = 0;
    int job_size = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &place);
    MPI_Comm_size(MPI_COMM_WORLD, &job_size);
    return {ranks.size() < job_size ? place % visible : 0};
}

}  // namespace

Context::Context(MPI_Comm parent, DeviceChoice choice, bool share_gpu) : ranks_(parent) {
    VisibleGpus gpus;
    if (choice != DeviceChoice::cpu) ranks_.agree([&] { gpus = visible_gpus(); });

    const int first_without = ranks_.min(gpus.identities.empty() ? ranks_.rank() : ranks_.size());
    const CoreShare cores = share_cores(ranks_, first_without == ranks_.size());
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

    const std::vector<GpuWish> wishes = ranks_.gather_all(wish_of(ranks_, static_cast<int>(gpus.identities.size())));
    const std::vector<RankSite> sites = gather_sites(ranks_, gpus.identities);
    const GpuMap map = map_gpus(sites, wishes, share_gpu);
    check_sharing(map, share_gpu);
    ranks_on_gpu_ = ranks_on_gpu_of(ranks_.rank(), sites, map);
    if (!map.warning.empty()) notes_.push_back(map.warning);
    if (!cores.hint.empty()) notes_.push_back(cores.hint);
    start_on_gpu(map.ordinals[ranks_.rank()], cores.threads, !map.shortage.empty());
}

void Context::start_on_gpu(int ordinal, int threads, bool doubled_up) {
    ranks_.agree([&] { device_ = make_gpu_device(ordinal, threads); });
    // NCCL takes over half a second to start, and one rank has no use for it.
    collectives_ =
        ranks_.size() == 1 ? make_mpi_collectives(ranks_) : make_nccl_collectives(ranks_, *device_, doubled_up);
}

}  // namespace krylith
