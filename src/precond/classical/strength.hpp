#pragma once

#include "linalg/distributed/distributed_csr.hpp"
#include "precond/classical/strength_kernels.hpp"

namespace krylith::classical {

/// A matrix, with what tells how its entries are to be read. The arrays are for its local columns, and may be absent.
template <class T>
struct Reading {
    const DistributedCsr<T>& a;
    Index hub_length;
    bool has_components = false;  ///< the same on every rank, even on one without rows
    Buffer<T> components{};
    Buffer<double> units{};

    [[nodiscard]] Couplings<T> couplings() const { return {a.view(), units.data(), components.data(), hub_length}; }
};

/// On which unknowns each depends. Only a coupling whose sign opposes the diagonal's can be strong (Ruge and Stüben,
/// 1987): those of the other sign, which stretched elements have, do not make the error smooth in their direction.
template <class T>
struct Strength {
    /// Collective. A coupling is strong if it reaches `fraction` of its row's largest.
    static Strength of(const Reading<T>& matrix, const T* diagonal, double fraction);

    /// Collective. For each of this rank's unknowns, how many depend on it with that weight; -1 for a hub.
    [[nodiscard]] Buffer<int> dependants(const Reading<T>& matrix, const Reading<T>& transpose,
                                         double least_weight) const;

    DistributedCsr<double> graph;  ///< with weights from one up, and the matrix's ghosts
    Buffer<double> shares;         ///< what each row of the interpolation is to sum to
    Buffer<Threshold<T>> thresholds;
};

}  // namespace krylith::classical
