#include "bench/solve_profile.hpp"

#include <algorithm>
#include <tuple>

#include "bench/step_profiles.hpp"
#include "comm/mpi_call.hpp"
#include "core/errors.hpp"
#include "core/stopwatch.hpp"
#include "strategy/iterative_solve.hpp"

namespace krylith::bench {
namespace {

/// Fewer rows have hardly a level above the one that is solved directly.
constexpr Index fewest_multigrid_rows = 8000;
constexpr Index most_counted_iterations = 1000;

/// Runs `work`, and gives its messages and the slowest rank's seconds.
template <class Work>
std::pair<PhaseCounts, double> observe(const Context& context, const Work& work) {
    const Communicator& ranks = context.ranks();
    const auto so_far = [&] {
        return PhaseCounts{context.collectives().counts(), host_calls, context.collectives().bytes_sent()};
    };
    context.device().wait();
    ranks.barrier();
    const PhaseCounts before = so_far();
    const Stopwatch watch;
    work();
    context.device().wait();
    const double seconds = watch.seconds();
    const PhaseCounts after = so_far();
    const MessageCounts calls = after.device - before.device;
    return {{{ranks.max(calls.reductions), ranks.max(calls.halo_exchanges)},
             ranks.max(after.host - before.host),
             ranks.max(after.bytes - before.bytes)},
            ranks.max(seconds)};
}

/// For a right-hand side of ones. The first run makes connections and fills pools, so the lesser time of two counts.
TimedSolve time_solve(const Context& context, const CsrBlock<double>& rows, PartitionKind partition, Index iterations) {
    Options options;
    options.set("precond", "amg");
    options.set("partition", "rows");  // they stay where they have been put
    options.set("max-iterations", std::to_string(iterations));
    const Settings settings(options);
    TimedSolve timed{context.ranks().size(), rows.global_rows, 0, false, {}, {}, HUGE_VAL, HUGE_VAL};
    for (int run = 0; run < 2; ++run) {
        std::vector<double> b;
        std::vector<double> x;
        context.ranks().agree([&] {
            b.assign(rows.rows(), 1.0);
            x.assign(rows.rows(), 0.0);
        });
        auto system = System<double>::from_rows(context, rows, {partition});
        timed.ghosts = context.ranks().max(system.matrix().cost().ghosts);
        std::optional<PreparedSystem<double>> prepared;
        const auto [setup, setup_seconds] =
            observe(context, [&] { prepared.emplace(std::move(system), settings).set_up(); });
        Report report;
        timed.solve =
            observe(context, [&] { report = solve_iteratively<double>(*prepared, b.data(), x.data(), 1); }).first;
        timed.setup = setup;
        timed.iterations = std::max<Index>(1, report.iterations);
        timed.converged = report.converged;
        timed.setup_seconds = std::min(timed.setup_seconds, setup_seconds);
        timed.solve_seconds = std::min(timed.solve_seconds, report.seconds.solve);
    }
    return timed;
}

}  // namespace

SolveProfile profile_solve(const Context& context, const Context& alone, const CsrBlock<double>& rows,
                           std::span<const Share> shares, PartitionKind partition) {
    const Communicator& ranks = context.ranks();
    SolveProfile profile{time_solve(context, rows, partition, most_counted_iterations), {}, {}};
    if (!profile.counted.converged) refuse("it has not converged after {} iterations", profile.counted.iterations);
    for (const Index size : sample_sizes(shares, fewest_multigrid_rows, ranks.min(rows.rows()))) {
        // Ranks that share a GPU disturb one another while their pools grow, and start the second round together.
        double setup_seconds = HUGE_VAL;
        double step_seconds = HUGE_VAL;
        for (int round = 0; round < 2; ++round) {
            TimedSolve sample;
            ranks.agree([&] {
                sample = time_solve(alone, leading_block(rows, size), PartitionKind::rows, profile.counted.iterations);
            });
            setup_seconds = std::min(setup_seconds, ranks.max(sample.setup_seconds));
            step_seconds =
                std::min(step_seconds, ranks.max(sample.solve_seconds / static_cast<double>(sample.iterations)));
        }
        profile.setup_samples.push_back({static_cast<double>(size), setup_seconds});
        profile.step_samples.push_back({static_cast<double>(size), step_seconds});
    }
    return profile;
}

double host_sum_seconds(const Communicator& ranks) {
    constexpr int calls = 20;
    double least = HUGE_VAL;
    for (int round = 0; round < 5; ++round) {
        const Stopwatch watch;
        for (int call = 0; call < calls; ++call) std::ignore = ranks.sum(1.0);
        least = std::min(least, ranks.max(watch.seconds()));
    }
    return least / calls;
}

}  // namespace krylith::bench
