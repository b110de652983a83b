#pragma once

// A discrete gradient has a row for each edge, and a column for each vertex. A row has two
// opposite entries; or one, if the other end is on a wall or unknown; or none. All is collective.

#include "precond/maxwell/real_form.hpp"
#include "precond/mesh_hints.hpp"

namespace krylith::maxwell {

/// The user's, in the user's units. Refuses rows of any other form.
template <class T>
RealCsr given_gradient(const DistributedCsr<T>& given);

/// From the user's units to those of `a`, and without the rows that are those of the identity there. `units` turn this
/// rank's unknowns into the user's, and may be null.
RealCsr fitted_to(const RealCsr& a, const RealCsr& gradient, const double* units);

/// Numbers the vertices in the order of their first edges, and puts each on the rank of that edge. Neighbours then lie
/// together, in memory and for aggregation.
RealCsr in_order_of_edges(const RealCsr& gradient);

/// Gives each edge with one end a second, of its own. These vertices have
/// curl one by one, but their sum over a wall or a conductor has none. So multigrid finds the potential of each.
RealCsr closed(const RealCsr& gradient);

/// What a gradient does for a matrix.
struct Coverage {
    Index vertices;  ///< whose columns the matrix nearly annihilates
    Index edges;     ///< that touch one of those
    /// Whether the matrix is well conditioned on the other edges, as it is where the mass term dominates; or would be
    /// but for a few vectors, which a Krylov method can find.
    bool suffices;
    bool indefinite;  ///< on the other edges, as with short waves
};
Coverage coverage_of(const RealCsr& a, const RealCsr& gradient);

/// The columns whose energy is above rounding. The others are null vectors, which a solution may lack.
RealCsr without_null_columns(const RealCsr& a, const RealCsr& gradient);

}  // namespace krylith::maxwell
