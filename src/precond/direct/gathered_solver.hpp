#pragma once

#include "precond/direct/direct_solver.hpp"

namespace krylith {

/// Solves with a matrix that is spread over the ranks. Rank 0 gathers it and the vectors, which are small beside the
/// factors. All but `widen_to` is collective, and waits.
template <Scalar T>
class GatheredSolver {
public:
    /// Before the `work` is estimated. Throws a MachineError for more rows than one rank can number.
    static void require_room_for(Index rows);

    /// Throws as DirectSolver does.
    GatheredSolver(const SparseMatrix<T>& a, const FactorWork& work, FactorChoice choice);

    /// For a matrix that is spread alike.
    void take_values(const SparseMatrix<T>& a);
    [[nodiscard]] DirectSolver<T>& whole() { return *solver_; }

    /// Makes room for so many vectors at a time.
    void widen_to(int vectors);
    /// y = A⁻¹ x or A⁻ᴴ x. The two may be the same.
    void solve(Block<T> x, Block<T> y, bool adjoint = false);

private:
    [[nodiscard]] bool is_first() const { return context_.ranks().rank() == 0; }
    /// Between each rank's own rows and their places on rank 0.
    void exchange(Block<T> held, bool inwards);

    const Context& context_;
    RowPartition partition_;
    Index held_rows_;
    std::optional<DirectSolver<T>> solver_;
    Buffer<T> held_;
};

}  // namespace krylith
