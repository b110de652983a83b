#include "precond/solid/nodal_recipe.hpp"

#include "precond/amg/quadratic.hpp"
#include "precond/solid/motions.hpp"
#include "precond/solid/prolongator.hpp"

namespace krylith::solid {

template <class T>
bool NodalRecipe<T>::by_blocks(const amg::Grid<T>& grid) const {
    return motions_ != Motions::constants && grid.block_size > 1;
}

template <class T>
bool NodalRecipe<T>::found_rotations() const {
    // Above this, the body is held so firmly that a rotation is no softer than the strains that translations deal with.
    constexpr double most_energy = 0.1;
    return places_.steps > 0 && std::abs(places_.energy) < most_energy;
}

template <class T>
amg::Smoothing<T> NodalRecipe<T>::smoothing(const amg::Grid<T>& grid) {
    if (by_blocks(grid)) return {.matrix = inverse_diagonal_blocks(grid), .degree = 2, .interval = 8};
    return hermitian_ ? amg::chebyshev_smoothing(grid, 2, 10) : amg::jacobi_smoothing<T>();
}

template <class T>
std::optional<amg::Coarsening<T>> NodalRecipe<T>::coarsen(amg::SetUp& set_up, amg::Grid<T>& grid,
                                                          const amg::Smoothing<T>& smoothing) {
    if (grid.depth > 0 && !by_blocks(grid)) return amg::coarsen_by_aggregation(set_up, grid);
    std::optional<NodeGraph> graph = NodeGraph::of(grid.a, grid.block_size);
    if (grid.depth == 0 && lagrange_) {
        std::optional<amg::Interpolation<T>> linear = amg::linear_interpolation(grid, graph->csr, units_.data());
        if ((quadratic_ = linear.has_value())) {
            graph.reset();
            // The search for the coordinates needs its level on all ranks together.
            const amg::Placement usual = set_up.placement;
            if (motions_ == Motions::recovered) set_up.placement.most_copied_entries = 0;
            auto coarsening = amg::coarsen_by(set_up, grid, std::move(*linear));
            set_up.placement = usual;
            return coarsening;
        }
    }
    if (!by_blocks(grid)) {
        graph.reset();
        return amg::coarsen_by_aggregation(set_up, grid);
    }
    NodeBlocks<T> blocks(grid.a, std::move(*graph), grid.block_size);
    if (motions_ == Motions::recovered && grid.depth == (quadratic_ ? 1 : 0)) {
        places_ = recover_places(blocks, grid.near_null.block(), std::move(places_));
        if (found_rotations()) {
            grid.near_null =
                rigid_motions(grid.workers(), grid.near_null.block(), places_.points.data(), grid.block_size);
        }
    }
    return coarsen_nodes(set_up, grid, std::move(blocks), smoothing);
}

#define INSTANTIATE(T) template class NodalRecipe<T>;
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith::solid
