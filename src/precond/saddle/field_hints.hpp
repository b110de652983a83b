#pragma once

#include "precond/mesh_hints.hpp"
#include "precond/preconditioner.hpp"

namespace krylith::saddle {

/// What the user has told of the unknowns, for the rows of one field and in the user's units.
template <class T>
struct FieldHints {
    /// Collective. It leaves out the near-null vectors that vanish on the field.
    static FieldHints of(const PreconditionerInput<T>& input, const Selection& field);

    Buffer<LocalIndex> given_rows{};  ///< as in PreconditionerInput
    MeshHints<T> mesh{};              ///< with nothing but the places
    Vectors<T> near_null{};
    int near_null_count = 0;
};

}  // namespace krylith::saddle
