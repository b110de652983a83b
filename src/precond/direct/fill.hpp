#pragma once

// What a factorisation will store, found from the pattern alone.

#include <span>
#include <vector>

#include "core/types.hpp"

namespace krylith {

/// The pattern of a square matrix, by rows.
struct Pattern {
    std::span<const int> offsets;
    std::span<const int> columns;

    [[nodiscard]] int rows() const { return static_cast<int>(offsets.size()) - 1; }
};

enum class Pivots {
    diagonal,  ///< the Cholesky factor of A + Aᵀ holds each of L and U
    anywhere   ///< that of AᵀA does, however rows are exchanged (George and Ng, 1987)
};

/// A bound on the entries of L and U together, if column j is eliminated in step place[j]. Counting takes as
/// long as the answer is large, so it stops soon after `enough`.
Index factor_entries(Pattern a, std::span<const int> place, Pivots pivots, Index enough);

}  // namespace krylith
