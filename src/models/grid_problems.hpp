#pragma once

#include <string>

#include "comm/communicator.hpp"
#include "core/host_blocks.hpp"
#include "partition/row_partition.hpp"

namespace krylith {

inline constexpr Index largest_model_size = 100'000;

/// Refuses a number of cells a side that is out of range.
void check_model_size(Index n);
/// Even shares of the rows of a problem with n cells a side. Refuses more than the ranks can number.
RowPartition model_partition(const Communicator& ranks, Index n, Index rows);

/// Collective. This rank's rows of a finite-volume problem on n³ cells of the unit cube with Dirichlet walls.
/// Rows are sorted by column, and the matrix does not depend on the number of ranks. `kind` is one of:
///   poisson     7 points, constant coefficients; symmetric positive definite
///   diffusion   7 points, a conductivity for each cell, with a contrast of about 10⁴; symmetric positive definite
///   convection  7 points, an upwinded vortex with cell Péclet numbers up to 2; nonsymmetric
///   shuffled    27 points, the conductivities of diffusion, cells in pseudo-random order; symmetric positive definite
CsrBlock<double> model_matrix(const Communicator& ranks, const std::string& kind, Index n);

}  // namespace krylith
