#pragma once

#include <algorithm>
#include <optional>

#include "eigen/schur_form.hpp"

namespace krylith {

/// 1 if that ranking of 1 / (λ - σ) looks above σ, -1 if below, or 0.
inline double side_of(Which which) { return which == Which::largest_real ? 1 : which == Which::smallest_real ? -1 : 0; }

/// How finely a run on a SpectralTransform tells eigenvalues apart, in the pencil's units.
struct Resolution {
    std::optional<ComplexDouble> target;  ///< empty on m⁻¹ a
    ComplexDouble offset;                 ///< from the pole to the target
    double typical;                       ///< as in PairCheck
    double rtol;

    /// What rounding may make of an eigenvalue.
    [[nodiscard]] double rounding() const { return 1e-14 * (typical + magnitude(target.value_or(0))); }

    /// Eigenvalues that are closer than this rank alike. A distant target does not widen it.
    [[nodiscard]] double margin(ComplexDouble value) const {
        const double distance = magnitude(value - target.value_or(0));
        return std::max(1e-6, rtol) * std::min(distance, std::max(magnitude(value), 1e-3 * typical));
    }

    /// The same for the merit of a ranked value, as BandTask wants it.
    [[nodiscard]] double blur(ComplexDouble ranked) const {
        if (!target) return margin(ranked) + 100 * rounding();
        const double size = magnitude(ranked);
        if (size == 0) return 0;
        const double share = size * (margin(*target + 1.0 / ranked) + rounding());
        return share < 1 ? size * share / (1 - share) : HUGE_VAL;
    }

    /// For a value θ of the transform. A residual r of the shifted inverse leaves one of r / θ² in the pencil, where
    /// rtol |λ| is allowed, or else rounding.
    [[nodiscard]] double tolerance(ComplexDouble value) const {
        const double size = magnitude(value);
        if (!target) return rtol * size;
        const double share = magnitude(1.0 + (*target - offset) * value);
        const double by_rounding = std::min(rounding() * size, 1e-5) * std::min(1.0, rtol / 1e-8);
        return size * std::max(rtol * std::clamp(share, 1e-3, 1.0), by_rounding);
    }
};

}  // namespace krylith
