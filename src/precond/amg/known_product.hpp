#pragma once

#include "precond/amg/coarsening.hpp"

namespace krylith::amg {

/// This rank's rows of R A P, for its columns of P, with global columns.
template <class T>
struct KnownProduct {
    LocalCsr<T> rows;
    Buffer<Index> half_offsets;  ///< as those of A P would be
};

/// Collective. Like `coarsen_by`, for a recipe that has a faster way to R A P. It is `within_halo` if on every rank the
/// rows with entries in those columns are its own or the grid's ghosts, which spares R a halo of its own.
template <class T>
std::optional<Coarsening<T>> coarsen_to(SetUp& set_up, Grid<T>& grid, Interpolation<T> interpolation,
                                        KnownProduct<T> product, bool within_halo);

}  // namespace krylith::amg
