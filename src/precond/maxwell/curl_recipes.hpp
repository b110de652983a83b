#pragma once

// Multigrid for the fields that have curl. It leaves the gradients, which it cannot smooth, to a cycle of their own.
// Each recipe serves one set-up, since it frees the gradient on the way.

#include "precond/amg/recipe.hpp"
#include "precond/maxwell/real_form.hpp"

namespace krylith::maxwell {

/// Coarse edges join aggregates of vertices, so that coarse gradients are gradients (Reitzinger and Schöberl, 2002).
/// Smoothing the prolongator keeps that, since A nearly annihilates them.
std::shared_ptr<amg::Recipe<double>> coarse_edges_recipe(std::shared_ptr<const RealCsr> gradient);

/// The coarse levels hold nodal vector fields (Hiptmair and Xu, 2007). `vertices` has the coordinates of this rank's
/// columns of the gradient.
std::shared_ptr<amg::Recipe<double>> nodal_fields_recipe(std::shared_ptr<const RealCsr> gradient,
                                                         Block<double> vertices);

}  // namespace krylith::maxwell
