#pragma once

#include "solve/scaled_system.hpp"

namespace krylith {

/// The latest solutions of a scaled system, and the combination of them that leaves the least residual of a new b
/// (Fischer, 1998). Of their images A x it keeps only short random sketches, on the host. So it needs half the memory,
/// orthogonalises no long vector, and learns from a few passes whether a combination is worth making. All is
/// collective.
template <Scalar T>
class EarlierSolutions {
public:
    /// Memory is taken for so many at a time, and they share a pass over a new matrix.
    static constexpr int block = 4;
    static constexpr int most = 32;

    [[nodiscard]] int size() const { return static_cast<int>(solutions_.size()); }

    /// Copies the system's x, in place of the oldest once it has `room` of them. That is a multiple of the block.
    /// Gives the copy.
    T* add(const ScaledSystem<T>& system, int room);
    /// Frees the memory of all but `room`.
    void shrink_to(int room);
    /// For new values, before anything is set up for them.
    void follow(const EquilibratedMatrix<T>& from, const EquilibratedMatrix<T>& to);

    /// After the system's `begin`, which gave the residual of the guess. Puts the best combination of that guess and
    /// the solutions into x and gives its residual, if it is `least_gain` times lower and `is_welcome`.
    std::optional<Residual> improve(ScaledSystem<T>& system, const Residual& of_guess, double least_gain,
                                    const std::function<bool(const Residual&)>& is_welcome);

private:
    using Sketch = std::vector<T>;

    struct Solution {
        T* x;
        Index number;    ///< the latest has the highest
        Sketch image{};  ///< empty until it is computed with the present matrix
    };

    /// Gives the sketches of b and of A times the guess, and makes those of the images that lack one. One wait.
    std::pair<Sketch, Sketch> sketch(const ScaledSystem<T>& system);

    std::vector<Vectors<T>> blocks_;
    std::vector<Solution> solutions_;  ///< in the order of their columns
    Index added_ = 0;
    bool matrix_takes_blocks_ = false;
    Buffer<T> sketches_;  ///< those of one call, and then the partial ones of one vector
};

/// Takes a vector like x of one scaled system to the units of another, on the same rows. Null stands for the user's.
template <Scalar T>
void change_units(T* x, const EquilibratedMatrix<T>* from, const EquilibratedMatrix<T>* to);

}  // namespace krylith
