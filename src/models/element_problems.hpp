#pragma once

#include <optional>
#include <string>

#include "comm/communicator.hpp"
#include "core/host_blocks.hpp"

namespace krylith {

/// This rank's rows of a finite-element system, and its share of what a code would know of the mesh.
struct ElementSystem {
    CsrBlock<double> a;
    DenseBlock<double> b;
    /// x, y and z of each point in turn, as Solver::set_coordinates takes them: of a solid's nodes, of a flow's
    /// unknowns, or of the vertices of edge elements.
    HostArray<double> coordinates;
    std::optional<DenseBlock<Index>> fields;   ///< of a flow: 0 for a velocity, 1 for a pressure
    std::optional<CsrBlock<double>> gradient;  ///< of edge elements, with the rows of `a`
    std::optional<CsrBlock<double>> mass;      ///< of a solid on linear elements, whose quadrature is exact for it
};

/// Whether `element_system` has this kind.
bool is_element_problem(const std::string& kind);

struct ElementCounts {
    Index rows;
    Index entries;  ///< a little more than there are
};
ElementCounts element_counts(const std::string& kind, Index n);

/// Collective. A problem on n³ cells of the unit cube, with six tetrahedra in each. The matrix is symmetric, its rows
/// are sorted, and fixed unknowns have rows and columns of the identity. Nothing depends on the number of ranks.
/// `kind` is one of:
///   solid            linear elasticity on linear elements, clamped at x = 0 and under its own weight; 3 (n + 1)³ rows
///   quadratic-solid  the same on quadratic elements; 3 (2n + 1)³ rows
///   stokes           Taylor-Hood elements: a heavy, viscous ball sinks in a box whose top is free. Each vertex's
///                    pressure follows its velocities; 3 (2n + 1)³ + (n + 1)³ rows
///   maxwell          edge elements: eddy currents in a conducting core, inside a coil and perfectly conducting walls;
///                    (2n + 1)³ - (n + 1)³ rows
ElementSystem element_system(const Communicator& ranks, const std::string& kind, Index n);

}  // namespace krylith
