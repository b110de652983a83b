#pragma once

#include <optional>

#include "linalg/nodes.hpp"
#include "linalg/sparse_rows.hpp"

namespace krylith::amg {

/// A level's matrix during the set-up, with what coarsening needs to know of it.
template <class T>
struct Grid {
    Distribution distribution;
    LocalCsr<T> a;
    int block_size = 1;
    Vectors<T> near_null{};
    Buffer<double> noise_floor{};
    int rank_stride = 1;  ///< only every such rank has rows
};

template <class T>
struct Coarsening {
    /// A row for each of this rank's coarse unknowns, with the fine grid's columns.
    LocalCsr<T> restriction;
    /// Brings the rows of a group of ranks together on its first, behind that rank's own.
    HaloPlan gathering;
    LocalCsr<T> prolongation;
    HaloPlan prolongation_halo;
    Grid<T> coarse;
};

template <class T>
Buffer<T> sweep_weights(Device& device, const Grid<T>& grid);

/// Collective. Gives nothing if the grid would not shrink. It frees the grid's matrix as soon as it can.
template <class T>
std::optional<Coarsening<T>> coarsen(const Context& context, Grid<T>& grid, const T* weights, bool hermitian);

}  // namespace krylith::amg
