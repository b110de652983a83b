#pragma once

#include <deque>

#include "linalg/sparse/send_places.hpp"
#include "precond/amg/cycle.hpp"
#include "precond/amg/smoother.hpp"
#include "precond/amg/transfer.hpp"

namespace krylith::amg {

template <Scalar S>
struct Level {
    Level(const Context& context, const Distribution& distribution)
        : halo(context, distribution.halo), smoothed(context.device(), distribution.range.count, 1) {}

    [[nodiscard]] LevelMatrix<S> with_halo() { return {*matrix, halo}; }

    /// A product whose result will travel through `next`, unless that is null. True if it has packed it.
    template <class Ghosts>
    bool multiply_for(const Halo<S>* next, Block<S> x, const Ghosts& ghosts, Index stride, const Relax<S>& finish) {
        if (next == nullptr || !send_places || !next->packs(x.columns)) {
            amg::multiply(*matrix, x, ghosts, stride, finish);
            return false;
        }
        amg::multiply(*matrix, x, ghosts, stride, finish,
                      RelaxAndPack<S>{finish, send_places->chains(), next->outgoing(x.columns), stride});
        return true;
    }

    std::optional<SellMatrix<S>> own_matrix;
    const SellMatrix<S>* matrix = nullptr;  ///< or, if `direct`, its inverse
    bool direct = false;
    Halo<S> halo;  ///< also serves the prolongation from this level
    std::optional<SendPlaces> send_places;
    Buffer<S> weights;
    Vectors<S> smoothed;
    std::optional<Transfer<S>> transfer;
    std::unique_ptr<Smoother<S>> smoother;  ///< in place of the sweep with the weights

    // For a smoother or a last level that is a preconditioner of its own:
    std::unique_ptr<SparseMatrix<Wide<S>>> for_children;
    std::unique_ptr<Operator<Wide<S>>> wide_solver;
    std::unique_ptr<Operator<S>> solver;
};

/// The levels of a multigrid cycle. All is collective, except `widen_to`, and
/// throws on every rank if one runs out of memory.
template <Scalar S>
class Hierarchy {
    using T = Wide<S>;

public:
    Hierarchy(Grid<T> grid, std::shared_ptr<Recipe<T>> recipe, CycleSettings settings);

    [[nodiscard]] bool capturable() const;

    /// Takes other values on the finest level. False if the coarser ones do not fit them, and it is of no more use.
    bool refresh(Grid<T> finest);
    /// The factor for the second level's correction: 1, until `refresh` finds that the matrix has been scaled as a
    /// whole.
    [[nodiscard]] double gain() const { return gain_; }

    /// Makes room in every level for that many vectors.
    void widen_to(int vectors);

    [[nodiscard]] Level<S>& operator[](std::size_t depth) { return levels_[depth]; }

private:
    bool add_level(Grid<T>& grid, SetUp& set_up);
    void add_solved_level(const Grid<T>& grid);
    PreconditionerInput<T> for_child(const Grid<T>& grid);
    Smoothing<T> fill(Level<S>& level, const Grid<T>& grid);
    bool fits(std::size_t depth, Block<S> scratch);

    const Context& context_;
    Device& device_;
    std::shared_ptr<Recipe<T>> recipe_;
    CycleSettings settings_;
    int block_size_;             ///< of the finest level
    std::vector<Index> ghosts_;  ///< likewise
    std::deque<Level<S>> levels_;
    double gain_ = 1;
    bool has_children_ = false;
};

}  // namespace krylith::amg
