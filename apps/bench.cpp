#include "bench.hpp"

#include <fmt/format.h>

#include "commands.hpp"
#include "core/errors.hpp"
#include "solver/settings.hpp"
#include "solver_flags.hpp"

namespace krylith::app {
namespace {

struct Benchmark {
    std::string_view name;
    void (*run)(const Job&, const Context&);
};

constexpr Benchmark benchmarks[] = {
    {"sparse", bench_sparse},
    {"basis", bench_basis},
    {"gemm", bench_gemm},
    {"lu", bench_lu},
};

ExitStatus bench(const Job& job) {
    const Settings settings(options_from(job.arguments));
    const std::string wanted = job.arguments.optional_text("WHAT").value_or("sparse");
    std::vector<std::string_view> names;
    for (const Benchmark& benchmark : benchmarks) {
        names.push_back(benchmark.name);
        if (benchmark.name != wanted) continue;
        const Context context(job.ranks.handle(), settings.device, settings.share_gpu);
        if (job.ranks.rank() == 0) {
            for (const std::string& note : context.notes()) fmt::print("note: {}\n", note);
            fmt::print("{} rank(s), each on: {}\n", job.ranks.size(), context.device().description());
        }
        benchmark.run(job, context);
        return done;
    }
    refuse("there is no benchmark '{}'; there are {}", wanted, fmt::format("{}", fmt::join(names, ", ")));
}

}  // namespace

Command bench_command() {
    return {"bench",
            "Measure kernels against the limits of this hardware. WHAT is sparse (the default), basis, gemm or lu.",
            {"[WHAT]"},
            with_solver_options(
                {{"problem", "KIND", "a model problem of krylith generate (default: diffusion; for basis, convection)"},
                 {"cells", "N", "its cells along each edge (default: 256 on GPUs, 64 on CPUs)"},
                 {"matrix", "FILE", "a real matrix of your own instead: FILE or FILE:/PATH"},
                 {"size", "M", "for basis: the steps (default 30); for gemm and lu: the order of the matrices"},
                 {"sweep", "", "for gemm and lu: also try other panel widths, block sizes and arithmetic"},
                 {"device-memory", "GB", "for gemm: the GPU memory for operands that stream from the host (default 8)"},
                 {"repeat", "N", "for basis: the runs of which the median is shown (default 3)"}},
                {"device", "share-gpu"}),
            "krylith bench\n"
            "krylith bench sparse --matrix system.h5\n"
            "mpirun -n 4 krylith bench basis --problem shuffled --cells 32\n",
            bench};
}

}  // namespace krylith::app
