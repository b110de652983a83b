#include "solve/mesh/given_mesh.hpp"

#include "core/errors.hpp"
#include "linalg/csr/import.hpp"

namespace krylith {

DeviceCsr<double> GivenMesh::Gradient::upload(const Context& context) const {
    try {
        return take_csr<double>(context, offsets, columns, values.data(), std::ssize(values), base).csr;
    } catch (const InputError& error) {
        refuse("in the gradient, {}", error.what());
    }
}

void check_gradient_shape(const std::string& name, Index edges, Index vertices, Index rows) {
    if (edges != rows) {
        refuse("{} has {} rows and {} columns, but the matrix has {} rows; {}", name, edges, vertices, rows,
               vertices == rows ? "it is transposed: a gradient has a row for each edge and a column for each vertex"
                                : "a gradient has a row for each unknown, and none for edges that were removed");
    }
    if (vertices < 1 || std::max(vertices, edges) > most_local_columns)
        refuse("{} has {} rows and {} columns, but must have 1 to {} of each", name, edges, vertices,
               most_local_columns);
}

void check_node_count(const std::string& name, Index nodes, Index rows, std::optional<Index> vertices) {
    if (vertices && nodes != *vertices) {
        refuse("{} has {} points, but the gradient has {} columns; give a point for each of those", name, nodes,
               *vertices);
    }
    if (vertices || rows % nodes == 0) return;
    refuse(
        "{} has {} points, but the matrix has {} rows, which is no multiple of that. If nodes differ in their "
        "unknowns, or fixed ones were removed, give a point for each unknown; for edge elements, give the gradient too",
        name, nodes, rows);
}

}  // namespace krylith
