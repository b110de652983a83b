#pragma once

#include "precond/amg/coarsening.hpp"

namespace krylith::amg {

/// Collective. From linear elements to the grid's quadratic ones, on the same mesh; nothing if it has none.
///
/// A node *covers* another if it has all of that one's neighbours. The middle of an edge is covered by the edge's two
/// ends and by nothing else, and the middles of a face and of a brick likewise by what surrounds them. At a boundary
/// the pattern may not tell a middle from a vertex. Such nodes are kept, so that linear functions stay exact.
///
/// `nodes` has an entry for each pair of coupled nodes, each of which lies whole on one rank. `units` has the constant
/// 1 for each of this rank's rows, and 0 for a fixed one. On the coarse grid the constants are 1.
template <class T>
std::optional<Interpolation<T>> linear_interpolation(const Grid<T>& grid, const DistributedCsr<double>& nodes,
                                                     const double* units);

}  // namespace krylith::amg
