#pragma once

#include <optional>

#include "precond/amg/aggregation.hpp"
#include "precond/amg/grid.hpp"
#include "precond/amg/placement.hpp"

namespace krylith::amg {

/// The entries, over all ranks, that smoothed prolongators may lead to. On a mesh they need far fewer. On a graph in
/// which a few steps reach most nodes, they would make the coarse matrices dense.
class FillBudget {
public:
    /// A node of the finest level has `block_size` unknowns, and an aggregate has `width`.
    FillBudget(Index finest_entries, int block_size, int width);

    /// For A P. Each of its entries costs R A P as many products as a row of P has entries.
    [[nodiscard]] Index for_half_product(double prolongator_row_length) const;
    /// For R A P.
    [[nodiscard]] Index for_level() const { return std::min(for_level_, left_); }
    void spend(Index entries) { left_ -= entries; }

private:
    Index for_half_product_;
    Index multiplications_;
    Index for_level_;
    Index left_;
};

/// What the set-up of one level hands on to that of the next.
struct SetUp {
    const Context& context;
    const Communicator& alone;  ///< this rank by itself; needed only if levels are copied
    bool hermitian;
    Placement placement;
    FillBudget budget;
};

/// The messages between a level and the next, if fewer ranks hold that one.
struct Gathering {
    /// Brings the rows of a group of ranks together on its first, behind that rank's own.
    HaloPlan rows;
    /// For the prolongation, in place of the coarse grid's own halo.
    HaloPlan prolongation;
};

/// What a transfer needs beside its matrices, and keeps for new values.
struct Layout {
    /// For the columns of the restriction, if they are not those of the fine grid.
    std::optional<HaloPlan> restriction_halo{};
    std::optional<Gathering> gathering{};
    /// Of this rank's rows of A P, and of R A P before it is gathered. Either is empty while it is unknown.
    Buffer<Index> half_offsets{};
    Buffer<Index> product_offsets{};
};

template <class T>
struct Coarsening {
    /// A row for each of this rank's coarse unknowns, with the fine grid's columns. If the coarse grid is the first
    /// that is copied, it has all rows but only this rank's columns, and its products are summed over the ranks.
    LocalCsr<T> restriction;
    /// With the coarse grid's columns.
    LocalCsr<T> prolongation;
    /// Its rows for the fine grid's ghosts, if there are any.
    LocalCsr<T> ghost_prolongation;
    Layout layout;
    Grid<T> coarse;
};

/// The way from a grid to the next, as a recipe makes it.
template <class T>
struct Interpolation {
    DistributedCsr<T> p;  ///< its columns are spread as the coarse unknowns are made
    /// Takes the place of P in the restriction, which is its adjoint or, if the matrix is not Hermitian, its transpose.
    std::optional<DistributedCsr<T>> left{};
    int block_size = 1;      ///< of the coarse grid
    Vectors<T> near_null{};  ///< or any other vectors that are to follow the coarse unknowns from rank to rank
};

template <class T>
Buffer<T> sweep_weights(Device& device, const Grid<T>& grid);

// These are collective. They free the grid's matrix as soon as they can, and give nothing if the grid would not
// shrink. If a rank runs out of memory, all throw.

/// Smoothed aggregation, for the grid's near-null vectors or else for a constant in each unknown of a node.
template <class T>
std::optional<Coarsening<T>> coarsen_by_aggregation(SetUp& set_up, Grid<T>& grid);

/// R A P, on the ranks that suit its size. The caller may still change the coarse matrix's entries, within its ghosts.
/// If it is `within_budget`, it also gives nothing for a product that would fill too much, and the grid stays whole.
template <class T>
std::optional<Coarsening<T>> coarsen_by(SetUp& set_up, Grid<T>& grid, Interpolation<T> interpolation,
                                        bool within_budget = false);

/// Collective. The grid's near-null vectors, orthonormal on each aggregate; or else ones, for each unknown of a node.
template <class T>
Interpolation<T> tentative_interpolation(const SetUp& set_up, const Grid<T>& grid, const Aggregates& aggregates);

/// Collective. Those of smoothed aggregation.
template <class T>
Aggregates aggregates_of(const Grid<T>& grid);

}  // namespace krylith::amg
