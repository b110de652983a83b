#pragma once

#include "precond/mesh_hints.hpp"
#include "strategy/traits.hpp"

namespace krylith {

/// What is known of a problem beside its matrix. The same on every rank.
template <class T>
struct Clues {
    const MeshHints<T>* mesh = nullptr;
    bool has_fields = false;
    bool has_near_null = false;
    const LocalIndex* given_rows = nullptr;  ///< as in PreconditionerInput
};

/// Collective. Tells which kind of problem a sparse matrix comes from, if one has a preconditioner of its own. For an
/// M-matrix that takes one look at a sample of its rows.
template <Scalar T>
Recognition recognise(const EquilibratedMatrix<T>& matrix, const Traits& traits, const Clues<T>& clues);

}  // namespace krylith
