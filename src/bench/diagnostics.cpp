#include "bench/diagnostics.hpp"

#include <fmt/format.h>
#include <sched.h>

#include <array>
#include <cstdint>

#include "comm/versions.hpp"

namespace krylith::bench {
namespace {

/// A rank's own part of the diagnostics, in a form that can be sent.
struct Record {
    std::array<char, 96> device{};
    std::array<char, 320> versions{};
    cpu_set_t cores{};
    int threads = 1;
    double copy_bytes_per_second = 0;
    LinkTest all_reduce;
    LinkTest exchange;
};

/// OMP_PROC_BIND binds each thread to a part of the rank's cores.
cpu_set_t cores_of_threads(int threads) {
    cpu_set_t all{};
#pragma omp parallel num_threads(threads)
    {
        cpu_set_t mine{};
        sched_getaffinity(0, sizeof mine, &mine);
#pragma omp critical
        CPU_OR(&all, &all, &mine);
    }
    return all;
}

Record measure(const Context& context, std::string versions) {
    Record record;
    if constexpr (with_cuda) {
        if (context.device().queue() != nullptr) versions += ", " + gpu_versions();
    }
    versions.copy(record.versions.data(), record.versions.size() - 1);
    context.device().description().copy(record.device.data(), record.device.size() - 1);
    record.threads = context.device().threads();
    record.cores = cores_of_threads(record.threads);
    record.copy_bytes_per_second = copy_rate(context);
    if (context.ranks().size() > 1) {
        record.all_reduce = test_all_reduce(context);
        record.exchange = test_exchange(context);
    }
    return record;
}

/// As `nvidia-smi -L` begins it.
std::string short_name(const GpuIdentity& gpu) {
    return fmt::format("GPU-{:02x}", fmt::join(std::span(reinterpret_cast<const std::uint8_t*>(gpu.data()), 4), ""));
}

}  // namespace

JobDiagnostics run_diagnostics(const Communicator& ranks, DeviceChoice choice, bool share_gpu,
                               const std::string& program) {
    std::vector<GpuIdentity> visible;
    if (choice != DeviceChoice::cpu) ranks.agree([&] { visible = visible_gpus().identities; });
    const std::vector<RankSite> sites = gather_sites(ranks, visible);
    JobDiagnostics found;
    if (ranks.all(!visible.empty())) found.gpus = map_gpus(sites);
    const bool too_few_gpus = !found.gpus.shortage.empty() && !(share_gpu && found.gpus.one_node);

    const Context context(ranks.handle(), too_few_gpus ? DeviceChoice::cpu : choice, share_gpu);
    found.device_kind = context.device_kind();
    found.notes = context.notes();
    if (too_few_gpus) found.notes.emplace_back("measured on the CPU and with MPI, because there are too few GPUs");
    if (std::string note = threading_note(); !note.empty()) found.notes.push_back(std::move(note));

    const std::vector<Record> records = ranks.gather_all(measure(context, program + ", " + mpi_version()));
    std::vector<Link> links;
    for (int r = 0; r < ranks.size(); ++r) {
        const Record& record = records[r];
        RankDiagnostics& rank = found.ranks.emplace_back();
        rank.node = sites[r].node;
        rank.host = sites[r].host;
        rank.device = record.device.data();
        if (!found.gpus.ordinals.empty()) rank.gpu = short_name(sites[r].gpus[found.gpus.ordinals[r]]);
        rank.versions = record.versions.data();
        for (int core = 0; core < CPU_SETSIZE; ++core) {
            if (CPU_ISSET(core, &record.cores)) rank.cores.push_back(core);
        }
        rank.threads = record.threads;
        rank.copy_bytes_per_second = record.copy_bytes_per_second;
        if (ranks.size() > 1) rank.to_next = links.emplace_back(record.exchange.link);
        rank.sums_correct = record.all_reduce.correct;
        rank.exchanges_correct = record.exchange.correct;
    }
    if (ranks.size() > 1) {
        found.all_reduce = records.front().all_reduce.link;
        found.exchange = slowest_link(links);
    }
    return found;
}

}  // namespace krylith::bench
