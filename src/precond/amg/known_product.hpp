#pragma once

#include "precond/amg/coarsening.hpp"

namespace krylith::amg {

/// Collective. Like `coarsen_by`, for a recipe that has a faster way to R A P. `product` has the rows of this rank's
/// columns of P, with global columns.
template <class T>
std::optional<Coarsening<T>> coarsen_to(SetUp& set_up, Grid<T>& grid, Interpolation<T> interpolation,
                                        LocalCsr<T> product);

}  // namespace krylith::amg
