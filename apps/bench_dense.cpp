#include <fmt/core.h>

#include <cstdio>

#include "bench.hpp"
#include "bench/dense.hpp"
#include "gemm_options.hpp"

namespace krylith::app {
namespace {

bench::DenseRequest request_of(const Arguments& arguments) {
    constexpr Index largest = 1 << 21;
    return {arguments.has("size") ? arguments.integer("size", 1, largest) : 0, arguments.has("sweep"),
            device_memory_of(arguments, 8'000'000'000)};
}

bench::LineSink first_rank_prints(const Job& job) {
    return [&job](const std::string& line) {
        if (job.ranks.rank() == 0) fmt::print("{}\n", line);
        std::fflush(stdout);
    };
}

}  // namespace

void bench_gemm(const Job& job, const Context& context) {
    bench::measure_gemm(context, request_of(job.arguments), first_rank_prints(job));
}

void bench_lu(const Job& job, const Context& context) {
    bench::measure_lu(context, request_of(job.arguments), first_rank_prints(job));
}

}  // namespace krylith::app
