#pragma once

#include <optional>

#include "linalg/structure.hpp"

namespace krylith {

/// A matrix whose entries never change, so that `analyse` need look at it only once.
struct KeepsStructure {
    std::optional<Structure> known_structure;
};

/// Collective. For a caller that has the matrix's diagonal at hand.
template <Scalar T>
Structure analyse(Matrix<T>& matrix, const T* diagonal);

}  // namespace krylith
