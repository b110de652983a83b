#pragma once

#include "linalg/distributed/distributed_csr.hpp"

namespace krylith::classical {

/// Collective. The unknowns of the coarse grid, by PMIS (De Sterck, Yang and Heys, 2006), on the couplings of at
/// least that weight. Each other unknown with a strong
/// coupling is at most two of them from a coarse one. The result does not depend on the partition.
Selection split(const DistributedCsr<double>& graph, double least_weight, const double* shares, const int* dependants);

}  // namespace krylith::classical
