#include "mesh_input.hpp"

#include <algorithm>

#include "core/errors.hpp"
#include "io/transpose.hpp"
#include "partition/row_partition.hpp"
#include "solve/mesh/given_mesh.hpp"

namespace krylith::app {
namespace {

/// A bare file means /NAME or /hints/NAME, or else its only matrix, unless that is a system's.
io::StoredMatrix find_hint(const Job& job, const std::string& name, io::Hints hints) {
    io::Location location = io::Location::parse(job.arguments.text(name));
    const auto has = [&](const std::string& path) { return io::contains(job.ranks, {location.file, path}, hints); };
    if (location.path.empty()) {
        if (has("/" + name) || (has("/A") && has("/b"))) location.path = "/" + name;
        if (!has("/" + name) && has("/hints/" + name)) location.path = "/hints/" + name;
    }
    return io::find_matrix(job.ranks, location, hints);
}

/// As MATLAB, Fortran and Julia codes keep points.
bool has_a_column_for_each_node(const io::StoredMatrix& stored) { return stored.columns > GivenMesh::most_dimensions; }

/// A complex build of PETSc writes every array as complex.
HostArray<double> real_parts(const Job& job, const io::StoredMatrix& stored, const HostArray<ComplexDouble>& values) {
    HostArray<double> parts;
    job.ranks.agree([&] {
        if (std::ranges::any_of(values, [](ComplexDouble value) { return imaginary(value) != 0; }))
            refuse("{} has imaginary parts, but what describes a mesh must be real", stored.location.name());
        parts.resize(values.size());
        std::ranges::transform(values, parts.begin(), [](ComplexDouble value) { return real(value); });
    });
    return parts;
}

/// Column by column.
HostArray<double> read_real_rows(const Job& job, const io::StoredMatrix& stored, Index first, Index rows) {
    if (!stored.complex) return io::read_rows<double>(job.ranks, stored, first, rows).values;
    return real_parts(job, stored, io::read_rows<ComplexDouble>(job.ranks, stored, first, rows).values);
}

}  // namespace

StoredMesh find_mesh(const Job& job, Index rows) {
    const io::Hints hints = hints_from(job.arguments);
    StoredMesh mesh;
    if (job.arguments.has("gradient")) {
        mesh.gradient = find_hint(job, "gradient", hints);
        check_gradient_shape(mesh.gradient->location.name(), mesh.gradient->rows, mesh.gradient->columns, rows);
    }
    if (job.arguments.has("coordinates")) {
        // The shape tells the order, and --layout may be meant for the matrix alone.
        const auto& stored =
            mesh.coordinates.emplace(find_hint(job, "coordinates", {io::Orientation::unknown, hints.petsc_scalar}));
        const Index shorter = std::min(stored.rows, stored.columns);
        if (shorter < 1 || shorter > GivenMesh::most_dimensions) {
            refuse("{} has {} rows and {} columns, but coordinates have a row for each node, and 1, 2 or 3 columns",
                   stored.location.name(), stored.rows, stored.columns);
        }
        check_node_count(stored.location.name(), has_a_column_for_each_node(stored) ? stored.columns : stored.rows,
                         rows, mesh.gradient ? std::optional(mesh.gradient->columns) : std::nullopt);
    }
    return mesh;
}

Coordinates read_coordinates(const Job& job, const io::StoredMatrix& stored) {
    const int rank = job.ranks.rank();
    if (has_a_column_for_each_node(stored))
        return {read_real_rows(job, stored, 0, rank == 0 ? stored.rows : 0), static_cast<int>(stored.rows)};
    const RowPartition shares = RowPartition::even(stored.rows, job.ranks.size());
    const Index nodes = shares.count(rank);
    const HostArray<double> axes = read_real_rows(job, stored, shares.first(rank), nodes);
    Coordinates coordinates{{}, static_cast<int>(stored.columns)};
    job.ranks.agree([&] { coordinates.points.resize(axes.size()); });
    io::transpose(axes.data(), nodes, coordinates.points.data(), stored.columns, stored.columns, nodes);
    return coordinates;
}

CsrBlock<double> read_gradient(const Job& job, const io::StoredMatrix& stored) {
    if (!stored.complex) return io::read_sparse<double>(job.ranks, stored);
    CsrBlock<ComplexDouble> rows = io::read_sparse<ComplexDouble>(job.ranks, stored);
    return {rows.global_rows,        rows.global_columns,     rows.first_row,
            std::move(rows.offsets), std::move(rows.columns), real_parts(job, stored, rows.values)};
}

}  // namespace krylith::app
