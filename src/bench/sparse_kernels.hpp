#pragma once

#include <string>
#include <vector>

#include "comm/context.hpp"
#include "core/host_blocks.hpp"

namespace krylith::bench {

struct KernelTime {
    std::string name;
    double seconds;
    double bytes;  ///< that must cross the memory bus, each counted once, summed over the ranks
};

/// Collective. Times a large copy, which comes first, then the sparse product and a step of each method.
/// On a single GPU it times cuSPARSE's product too.
std::vector<KernelTime> time_sparse_kernels(const Context& context, const CsrBlock<double>& rows);

/// cuSPARSE's CSR product with 32-bit indices, for a whole matrix on one GPU.
KernelTime time_cusparse_product(const Context& context, const CsrBlock<double>& rows, const double* x, double* y);

}  // namespace krylith::bench
