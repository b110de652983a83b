#pragma once

#include "comm/context.hpp"
#include "command.hpp"

namespace krylith::app {

/// The benchmarks of `krylith bench`. Rank 0 prints each one's table.
void bench_sparse(const Job& job, const Context& context);
void bench_basis(const Job& job, const Context& context);
void bench_gemm(const Job& job, const Context& context);
void bench_lu(const Job& job, const Context& context);

}  // namespace krylith::app
