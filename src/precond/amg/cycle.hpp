#pragma once

#include "precond/amg/recipe.hpp"
#include "precond/preconditioner.hpp"

namespace krylith::amg {

/// A V-cycle, set up on the device in double precision and stored as S. Without children it is Hermitian if the matrix
/// and the recipe are, sends one reduction at most, and can be recorded in a graph. All is collective.
template <Scalar S>
class Cycle : public Preconditioner<S> {
public:
    /// Like `take_values`, for a finest grid whose columns are spread as before. Both keep the coarse levels, and give
    /// false unless those still fit.
    virtual bool take_grid(Grid<Wide<S>> finest) = 0;

    bool take_values(Matrix<Wide<S>>& a) override {
        return take_grid(Grid<Wide<S>>::of(dynamic_cast<SparseMatrix<Wide<S>>&>(a)));
    }

protected:
    using Preconditioner<S>::Preconditioner;
};

struct CycleSettings {
    bool hermitian = false;                ///< whether the matrix is, with a diagonal of one sign
    SolverSpec spec{};                     ///< for the options under "amg."
    std::optional<Placement> placement{};  ///< without it, the one that suits the matrix
};

/// The grid must be on all ranks. Its near-null vectors and block size are the recipe's to use.
template <Scalar S>
std::unique_ptr<Cycle<S>> make_cycle(Grid<Wide<S>> finest, std::shared_ptr<Recipe<Wide<S>>> recipe,
                                     const CycleSettings& settings);

}  // namespace krylith::amg
