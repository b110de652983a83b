#include <fmt/core.h>

#include "bench.hpp"
#include "bench/bases.hpp"
#include "bench/sparse_kernels.hpp"
#include "core/errors.hpp"
#include "models/grid_problems.hpp"
#include "progress_line.hpp"
#include "solver_flags.hpp"

namespace krylith::app {
namespace {

CsrBlock<double> chosen_matrix(const Job& job, const Context& context, const char* usual_problem) {
    std::string name;
    CsrBlock<double> rows;
    if (job.arguments.has("matrix")) {
        const io::StoredMatrix stored = find_square_matrix(job, "matrix");
        name = stored.location.name();
        if (stored.complex) refuse("{} is complex, and the benchmarks take real matrices", name);
        rows = io::read_sparse<double>(job.ranks, stored);
    } else {
        const std::string kind = job.arguments.optional_text("problem").value_or(usual_problem);
        const bool on_gpu = std::string_view(context.device_kind()) == "gpu";
        const Index cells = job.arguments.integer("cells", 2, largest_model_size, on_gpu ? 256 : 64);
        name = fmt::format("{} {}^3", kind, cells);
        rows = model_matrix(job.ranks, kind, cells);
    }
    const Index entries = job.ranks.sum(rows.entries());
    if (job.ranks.rank() == 0) fmt::print("{}: {} rows, {} nonzeros\n\n", name, rows.global_rows, entries);
    return rows;
}

}  // namespace

void bench_sparse(const Job& job, const Context& context) {
    const CsrBlock<double> rows = chosen_matrix(job, context, "diffusion");
    const std::vector<bench::KernelTime> times = bench::time_sparse_kernels(context, rows);
    if (job.ranks.rank() != 0) return;
    const double limit = times.front().bytes / times.front().seconds;
    fmt::print("{:<46} {:>9} {:>10} {:>8} {:>8}\n", "work", "ms", "bytes/row", "GB/s", "of copy");
    for (const bench::KernelTime& time : times) {
        const double rate = time.bytes / time.seconds;
        const std::string per_row =
            &time == times.data() ? "" : fmt::format("{:.0f}", time.bytes / static_cast<double>(rows.global_rows));
        fmt::print("{:<46} {:>9.4f} {:>10} {:>8.1f} {:>7.0f}%\n", time.name, time.seconds * 1e3, per_row, rate / 1e9,
                   100 * rate / limit);
    }
    fmt::print(
        "\nSteps use Jacobi's preconditioner. Bytes are the fewest that each must move, reads and writes\n"
        "counted; a system that fits in the cache can pass 100%.\n");
}

void bench_basis(const Job& job, const Context& context) {
    const auto size = static_cast<int>(job.arguments.integer("size", 1, 1000, 30));
    const auto repeats = static_cast<int>(job.arguments.integer("repeat", 1, 1000, 3));
    const CsrBlock<double> rows = chosen_matrix(job, context, "convection");
    const bool prints = job.ranks.rank() == 0;
    if (prints) {
        fmt::print("{:<11} {:<20} {:>10} {:>10} {:>9} {:>11} {:>13} {:>8}\n", "partition", "basis", "ms", "reductions",
                   "exchanges", "halo values", "orthogonality", "relation");
    }
    double partition_seconds = 0;
    bench::compare_bases(context, rows, size, repeats, [&](const bench::BasisTime& time) {
        partition_seconds = time.partition_seconds;
        if (!prints) return;
        const BasisFindings& found = time.findings;
        fmt::print("{:<11} {:<20} {:>10.2f} {:>10} {:>9} {:>11} {:>13.1e} {:>8.1e}\n", time.partition,
                   word_for("basis", time.basis.kind) + (time.basis.matrix_powers ? " matrix-powers" : ""),
                   found.build_seconds * 1e3, found.messages.reductions, found.messages.halo_exchanges,
                   time.halo_values, found.orthogonality_loss, found.relation_error);
        for (const std::string& note : found.notes) fmt::print("{:<11}   ({})\n", "", note);
        std::fflush(stdout);
    });
    if (prints && partition_seconds > 0)
        fmt::print("\nThe hypergraph partition took {}.\n", duration(partition_seconds));
}

}  // namespace krylith::app
