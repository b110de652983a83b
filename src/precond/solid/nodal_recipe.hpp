#pragma once

#include "precond/solid/coordinates.hpp"

namespace krylith::solid {

/// Where the near-null vectors come from.
enum class Motions {
    constants,    ///< in each component; the grid has no vectors
    given,        ///< the grid has them
    coordinates,  ///< likewise: the rigid motions about the user's coordinates
    recovered     ///< the grid has the translations, and the recipe looks for the rotations
};

/// Coarsens quadratic elements to linear ones, and then aggregates. Each node must lie whole on one rank.
template <class T>
class NodalRecipe final : public amg::Recipe<T> {
public:
    /// `units` has the constant 1 for each of this rank's finest rows, and 0 for a fixed one.
    /// Only `lagrange` elements, whose unknowns are the values at their nodes, can be coarsened to linear ones.
    NodalRecipe(Buffer<double> units, Motions motions, bool hermitian, bool lagrange)
        : units_(std::move(units)), motions_(motions), hermitian_(hermitian), lagrange_(lagrange) {}

    amg::Smoothing<T> smoothing(const amg::Grid<T>& grid) override;
    std::optional<amg::Coarsening<T>> coarsen(amg::SetUp& set_up, amg::Grid<T>& grid,
                                              const amg::Smoothing<T>& smoothing) override;

    [[nodiscard]] const Buffer<double>& units() const { return units_; }
    [[nodiscard]] Motions motions() const { return motions_; }
    [[nodiscard]] bool found_quadratic() const { return quadratic_; }
    /// Whether rotations have been recovered, and are near enough to null to be of use.
    [[nodiscard]] bool found_rotations() const;

private:
    [[nodiscard]] bool by_blocks(const amg::Grid<T>& grid) const;

    Buffer<double> units_;
    Motions motions_;
    bool hermitian_;
    bool lagrange_;
    bool quadratic_ = false;
    RecoveredPlaces places_;  ///< kept for the next set-up
};

}  // namespace krylith::solid
