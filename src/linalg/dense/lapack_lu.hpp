#pragma once

#include <vector>

#include "linalg/dense/distributed_matrix.hpp"
#include "linalg/dense/grid.hpp"

namespace krylith {

/// LAPACK's gesv, with its form of the factors, on any device. The ranks have whole columns, so that pivoting is
/// partial, as LAPACK's callers expect, and not by a tournament.
class LapackLu {
public:
    /// The blocks in which the columns of B are dealt. Each takes one pass over the factors.
    static constexpr Index sides_block = 2048;

    LapackLu(const Context& context, std::size_t memory_limit);

    /// The blocks of A.
    [[nodiscard]] Index matrix_block(Index n) const;

    /// Collective. Throws unless the devices have room for matrices in these layouts, and for their solve.
    void require_room(const Layout& a, const Layout& b, std::size_t entry_bytes) const;

    /// Collective. Waits. Overwrites A with L and U, and B with the solution. Step i has swapped rows i and the
    /// result's entry i, from 0. All ranks throw if a pivot is zero or not finite.
    template <Scalar T>
    std::vector<LocalIndex> solve(const DistributedView<T>& a, const DistributedView<T>& b);

private:
    const Context& context_;
    std::size_t memory_limit_;
    Streams streams_;
};

}  // namespace krylith
