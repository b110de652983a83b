#pragma once

// What the entries of a matrix tell beside their mirror images. All is collective.

#include "linalg/distributed/distributed_csr.hpp"
#include "precond/saddle/role.hpp"

namespace krylith::saddle {

/// For each entry of a, that in the same place of the adjoint of b, or zero.
template <class T>
Buffer<T> mirror_images(const DistributedCsr<T>& a, const DistributedCsr<T>& b);

/// Looks for constraints among the primal rows, whose diagonal has one sign: stabilised elements with negated
/// continuity rows, for one. False, with the roles as they were, if the couplings show none.
template <class T>
bool part_by_couplings(const DistributedCsr<T>& a, Buffer<Role>& roles);

}  // namespace krylith::saddle
