#pragma once

#include "precond/maxwell/real_form.hpp"
#include "precond/maxwell/stars_kernels.hpp"

namespace krylith::maxwell {

/// The columns of the gradient, each with a factor of its own.
struct Stars {
    RealCsr matrix;  ///< stars by edges
    Buffer<StarQuality> qualities;
    Buffer<Holders> holders;  ///< of this rank's edges
};

/// Collective. It finds none where the mass term dominates, nor for the vertices on a wall.
Stars find_stars(const RealCsr& a);

}  // namespace krylith::maxwell
