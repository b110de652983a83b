#pragma once

// Which unknowns of a saddle point are constraints. All is collective, and takes the matrix in the user's units.

#include "linalg/distributed/distributed_csr.hpp"
#include "precond/saddle/role.hpp"

namespace krylith::saddle {

struct Fields {
    Buffer<Role> roles;  ///< for each of this rank's rows
    Selection primal;
    Selection constraints;
    Selection border;
    bool given = false;  ///< by the user
};

/// `given` has the user's field of each row, or no columns. Throws Unsuited if there is no constraint, and refuses
/// given fields that contradict the matrix.
template <class T>
Fields find_fields(const DistributedCsr<T>& a, Block<T> given);

/// Whether other values have the same isolated rows.
template <class T>
bool still_fit(const Fields& fields, const DistributedCsr<T>& a);

}  // namespace krylith::saddle
