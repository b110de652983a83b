#pragma once

// The small dense work of LOBPCG, in host memory.

#include <span>
#include <vector>

#include "core/scalar.hpp"

namespace krylith {

/// Stored column by column, without gaps. It starts as zeros.
template <Scalar T>
struct SmallMatrix {
    SmallMatrix() = default;
    SmallMatrix(int height, int width) : rows(height), columns(width), entries(Index{height} * width, T{0}) {}

    T& operator()(int i, int j) { return entries[i + Index{j} * rows]; }
    T operator()(int i, int j) const { return entries[i + Index{j} * rows]; }

    int rows = 0;
    int columns = 0;
    std::vector<T> entries;
};

/// a b or aᴴ b
template <Scalar T>
SmallMatrix<T> product(const SmallMatrix<T>& a, const SmallMatrix<T>& b, bool adjoint = false);

/// Sᴴ A S and Sᴴ M S for a basis S, where both are Hermitian.
template <Scalar T>
struct ProjectedPencil {
    SmallMatrix<T> a;
    SmallMatrix<T> m;

    [[nodiscard]] int order() const { return a.rows; }
    /// Of the basis S z.
    [[nodiscard]] ProjectedPencil under(const SmallMatrix<T>& z) const;
};

/// The next basis of LOBPCG, as combinations of the last.
template <Scalar T>
struct RitzBasis {
    enum class Fault : int {
        none,
        indefinite_mass,
        unbounded  ///< A is not positive where M vanishes, so no shift makes A - σ M definite
    };

    Fault fault = Fault::none;
    /// The lowest Ritz vectors, in order, and then the search directions. All are orthonormal under A - shift M.
    SmallMatrix<T> weights{};
    int ritz_vectors = 0;  ///< only finite Ritz values have one
    double shift = 0;      ///< below all Ritz values
};

struct RitzTask {
    int wanted;                     ///< Ritz vectors
    int earlier = 0;                ///< the leading columns of the basis that are the last step's Ritz vectors
    std::span<const int> moving{};  ///< those of them that need a search direction
    /// The shift is sought at this distance below that value, and then ever farther.
    double lowest;
    double distance;
};

/// Works with the definite pencil (M, A - σ M), so M may be singular. Directions that the basis holds twice are left
/// out. The search directions are those of Hetmaniuk and Lehoucq (2006), which are orthonormal by construction.
template <Scalar T>
RitzBasis<T> rayleigh_ritz(const ProjectedPencil<T>& pencil, const RitzTask& task);

}  // namespace krylith
