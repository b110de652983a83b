#pragma once

#include "linalg/distributed/distributed_csr.hpp"

namespace krylith::classical {

/// Collective. Extended interpolation by a matrix product (Li, Sjögreen and Yang, 2021): from the coarse unknowns
/// within two strong couplings. A row keeps its `most_points` largest weights, which sum to its share times its unit.
/// `units` may be null.
template <class T>
DistributedCsr<T> interpolation(DistributedCsr<double> graph, const Selection& coarse, const double* shares,
                                const double* units, int most_points);

}  // namespace krylith::classical
