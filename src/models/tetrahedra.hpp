#pragma once

#include <vector>

#include "models/lattice.hpp"

/// Finite elements on the six tetrahedra around the diagonal of a cubic cell (Kuhn, 1960).
namespace krylith::models {

using Vector3 = std::array<double, 3>;

inline double dot(const Vector3& a, const Vector3& b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }

enum class Element {
    linear,       ///< three components at each vertex
    quadratic,    ///< also at the middle of each edge
    taylor_hood,  ///< the same, and a linear pressure as the fourth component at each vertex
    edge          ///< Nédélec's of lowest order; the unknown is the integral along an edge, away from the origin
};

inline constexpr int pressure_component = 3;

/// For a Lattice.
std::array<Index, 8> unknowns_by_parity(Element element);

/// A basis function at one point.
struct Shape {
    Unknown unknown;  ///< in the cell at the origin
    Vector3 value{};
    std::array<Vector3, 3> derivative{};  ///< [i][j] is that of component i along axis j
    double pressure = 0;

    [[nodiscard]] double divergence() const { return derivative[0][0] + derivative[1][1] + derivative[2][2]; }
    [[nodiscard]] Vector3 curl() const {
        const auto& d = derivative;
        return {d[2][1] - d[1][2], d[0][2] - d[2][0], d[1][0] - d[0][1]};
    }
};

/// The functions that are not zero at each quadrature point of a cell of this width. The points have equal weights,
/// and integrate quadratics exactly.
std::vector<std::vector<Shape>> sample_shapes(Element element, double width);

}  // namespace krylith::models
