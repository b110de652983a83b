#pragma once

#include "linalg/distributed/distributed_csr.hpp"

namespace krylith::classical {

/// Collective. The M with the least ‖I - M A‖ in the Frobenius norm, on the pattern of each row's largest entries
/// (Bröker and Grote, 2002). It has the matrix's local columns. A row longer than `hub_length`, or without a Jacobi
/// weight, gets only that weight.
template <class T>
LocalCsr<T> approximate_inverse(const DistributedCsr<T>& a, const T* weights, Index hub_length);

}  // namespace krylith::classical
