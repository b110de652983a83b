#include "strategy/memory_need.hpp"

#include <algorithm>

#include "core/errors.hpp"
#include "core/host_memory.hpp"
#include "strategy/tuning.hpp"

namespace krylith {
namespace {

/// What the advice adds to the lower bound, for indices, halos, buffers and a less lean method.
constexpr double headroom = 1.5;

/// The memory of one kind that each rank can count on.
struct Share {
    double need;  ///< over all ranks
    double bytes;
    int sharing;  ///< the ranks that draw on these bytes
    std::string what;
    const char* holder;  ///< of which the job needs more

    [[nodiscard]] double ranks_needed() const { return need / std::max(bytes, 1.0) * sharing; }
};

std::vector<Share> shares_of(const Context& context, const MemoryNeed& need, double held) {
    const Communicator node = context.ranks().node();
    const bool on_gpu = !context.device().works_in_host_memory();
    std::vector<Share> shares;
    for (const MemoryLimit& limit : memory_limits()) {
        const auto sharing = std::ranges::count(node.gather_all(limit.owner), limit.owner);
        shares.push_back({on_gpu ? need.host : need.without_gpu,
                          limit.bytes + (limit.kind == MemoryLimit::process ? held : 0), static_cast<int>(sharing),
                          fmt::format("of host memory {}", limit.origin()), "nodes"});
    }
    if (on_gpu) {
        shares.push_back({need.device, static_cast<double>(context.device().free_bytes()), context.ranks_on_gpu(),
                          "of GPU memory free", "GPUs"});
    }
    return shares;
}

/// As its file gives it, without the device's indices.
Workload stored_workload(const io::StoredMatrix& matrix) {
    const auto rows = static_cast<double>(matrix.rows);
    const double scalar = matrix.complex ? 2 * sizeof(double) : sizeof(double);
    return {rows, matrix.sparse ? static_cast<double>(matrix.entries) : rows * rows, 0, 0, scalar};
}

double bytes_as_read(const io::StoredMatrix& matrix) {
    const Workload work = stored_workload(matrix);
    return work.matrix_bytes() + (matrix.sparse ? (work.stored_values + work.rows) * sizeof(Index) : 0);
}

}  // namespace

MemoryNeed least_memory(const io::StoredMatrix& matrix, Index right_hand_sides, const Settings& settings) {
    const Workload work = stored_workload(matrix);
    const double b_and_x = 2 * work.rows * static_cast<double>(right_hand_sides) * work.scalar_bytes;
    const MethodType* cg = method_named("cg");

    // Not every preconditioner makes a method copy the matrix, so only its vectors count.
    const auto vector_bytes = [&](const MethodSpec& spec) {
        return method_bytes(spec, {work.rows, 0, 0, 0, work.scalar_bytes});
    };
    const bool direct = settings.method == nullptr;
    const MethodSpec leanest = std::ranges::min(
        allowed_specs(settings, direct ? *cg : *settings.method, work, matrix.rows, 0), {}, vector_bytes);
    double solving = work.matrix_bytes() + solve_vector_bytes(work) + vector_bytes(leanest);
    if (matrix.sparse) {
        solving = std::max(solving, solve_bytes({cg}, work, work.stored_values));
    } else if (direct) {
        solving = work.matrix_bytes() * (settings.mixed == true ? 1.5 : 2) + b_and_x;
    }

    // The matrix as it was read is given up once the device has a copy.
    const double read = bytes_as_read(matrix);
    return {solving, read + b_and_x, std::max(2 * read, solving) + b_and_x};
}

MemoryNeed least_memory_for_basis(const io::StoredMatrix& matrix, Index vectors) {
    const Workload work = stored_workload(matrix);
    const double basis = static_cast<double>(std::min(vectors, matrix.rows)) * work.rows * work.scalar_bytes;
    const double device = work.matrix_bytes() + basis;
    const double read = bytes_as_read(matrix);
    return {device, read, device + read};
}

void require_fit(const Context& context, const MemoryNeed& need, const std::string& name, double held) {
    const Communicator& ranks = context.ranks();
    const Share tightest = std::ranges::max(shares_of(context, need, held), {}, &Share::ranks_needed);
    const double needed = ranks.max(tightest.ranks_needed());
    if (needed <= ranks.size()) return;

    const double holders = std::ceil(headroom * needed / tightest.sharing);
    const bool shared = tightest.sharing > 1;
    std::string message = fmt::format(
        "{} does not fit: it needs at least {:.3g} GB on each of {} rank{}, but rank {} has {:.3g} GB {}{}; use "
        "{:.0f} ranks or more, {}",
        name, tightest.need / ranks.size() / 1e9, ranks.size(), ranks.size() == 1 ? "" : "s", ranks.rank(),
        tightest.bytes / 1e9, tightest.what, shared ? fmt::format(", which {} ranks share", tightest.sharing) : "",
        holders * tightest.sharing,
        shared ? fmt::format("on {:.0f} such {}", holders, tightest.holder) : "with as much memory for each");
    ranks.broadcast(message, ranks.min(tightest.ranks_needed() == needed ? ranks.rank() : ranks.size()));
    throw MachineError(message, true);
}

}  // namespace krylith
