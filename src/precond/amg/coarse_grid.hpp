#pragma once

// Puts a Galerkin product on the ranks that are to hold it. Both ways are collective, and throw on every rank if one
// runs out of memory.

#include "precond/amg/coarsening.hpp"

namespace krylith::amg {

/// What a rank has made of its own aggregates.
template <class T>
struct Galerkin {
    LocalCsr<T> prolongator;       ///< P, with global columns and the rows of the ghosts
    LocalCsr<T> restriction{};     ///< this rank's rows of R
    LocalCsr<T> product{};         ///< those of R A P, with global columns
    Buffer<Index> half_offsets{};  ///< those of A P, or none
    LocalCsr<T> left{};            ///< those of Rᴴ, with global columns, unless that is P or there is only one rank
    std::optional<HaloPlan> restriction_halo{};
    int block_size = 1;
    Vectors<T> near_null{};
};

/// Every `stride`th rank takes the rows that `made` gives to it and to those up to the next.
template <class T>
Coarsening<T> spread_over_ranks(const SetUp& set_up, const Grid<T>& fine, Galerkin<T> parts, const RowPartition& made,
                                int stride);

/// Every rank takes all rows. This one has `made` some of them.
template <class T>
Coarsening<T> copy_to_all_ranks(const SetUp& set_up, const Grid<T>& fine, Galerkin<T> parts, RowRange made);

}  // namespace krylith::amg
