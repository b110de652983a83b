#pragma once

// The files of --coordinates and --gradient. All is collective.

#include "core/host_blocks.hpp"
#include "inputs.hpp"
#include "io/stored_matrix.hpp"

namespace krylith::app {

struct StoredMesh {
    std::optional<io::StoredMatrix> coordinates;
    std::optional<io::StoredMatrix> gradient;
};

/// Refuses shapes that do not go with a matrix of that many rows, before anything is read.
StoredMesh find_mesh(const Job& job, Index rows);

/// This rank's share of the nodes, as Solver::set_coordinates takes it.
struct Coordinates {
    HostArray<double> points;
    int dimensions;
};
Coordinates read_coordinates(const Job& job, const io::StoredMatrix& stored);

/// This rank's share of the rows.
CsrBlock<double> read_gradient(const Job& job, const io::StoredMatrix& stored);

}  // namespace krylith::app
