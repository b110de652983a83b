#include "api/kept_mesh.hpp"

#include <array>

namespace krylith {
namespace {

template <class Kept, class Given>
HostArray<Kept> host_copy(const Session& session, const char* name, std::span<const Given> given) {
    const Argument array{name, given};
    session.check(array);
    if (!array.gpu()) return {given.begin(), given.end()};
    const GpuScope scope(session.gpu());
    Device& device = session.context().device();
    {
        const GpuScope holder(array.gpu());
        follow_stream(device, session.stream());
    }
    Buffer<Given> here(device, std::ssize(given));
    here.copy_from(given.data());
    const std::vector<Given> values = here.download();
    return {values.begin(), values.end()};
}

}  // namespace

void KeptMesh::keep_coordinates(const Session& session, std::span<const double> points, int dimensions) {
    is_new_ = true;
    coordinates_ = {};
    try {
        if (points.empty()) return;
        const int rank = session.ranks().rank();
        if (dimensions < 1 || dimensions > GivenMesh::most_dimensions)
            refuse("rank {} gave coordinates in {} dimensions, but a node has 1, 2 or 3", rank, dimensions);
        if (std::ssize(points) % dimensions != 0)
            refuse("rank {} gave {} coordinates, which is not {} for each node", rank, points.size(), dimensions);
        coordinates_ = {host_copy<double>(session, "the coordinates", points), dimensions};
    } catch (const std::exception&) {
        coordinates_.fault = std::current_exception();
    }
}

template <class I>
void KeptMesh::keep_gradient(const Session& session, const CsrRows<double, I>& rows, Index vertices) {
    is_new_ = true;
    gradient_ = {};
    try {
        if (rows.offsets.empty()) return;
        gradient_ = {{.global_columns = vertices,
                      .offsets = host_copy<Index>(session, "the gradient's offsets", rows.offsets),
                      .columns = host_copy<Index>(session, "the gradient's columns", rows.columns),
                      .values = host_copy<double>(session, "the gradient's values", rows.values)},
                     rows.base,
                     true};
    } catch (const std::exception&) {
        gradient_.fault = std::current_exception();
    }
}

template void KeptMesh::keep_gradient(const Session&, const CsrRows<double, Index>&, Index);
template void KeptMesh::keep_gradient(const Session&, const CsrRows<double, LocalIndex>&, Index);

GivenMesh KeptMesh::checked(const Communicator& ranks, Index rows) const {
    const CsrBlock<double>& edges = gradient_.rows;
    std::array<Index, 5> most{coordinates_.dimensions, gradient_.given ? 1 : 0, edges.global_columns, is_new_ ? 1 : 0,
                              coordinates_.fault || gradient_.fault ? 1 : 0};
    ranks.max_each(std::span<Index>(most));
    const Index dimensions = most[0];
    const Index vertices = most[2];
    GivenMesh mesh{
        .coordinates = coordinates_.points, .dimensions = static_cast<int>(dimensions), .is_new = most[3] > 0};
    if (most[1] > 0) mesh.gradient = {edges.offsets, edges.columns, edges.values, gradient_.base, vertices};
    if (mesh.empty() && most[4] == 0) return mesh;
    ranks.agree([&] {
        if (coordinates_.fault) std::rethrow_exception(coordinates_.fault);
        if (gradient_.fault) std::rethrow_exception(gradient_.fault);
        if (coordinates_.dimensions != 0 && coordinates_.dimensions != dimensions) {
            refuse("rank {} gave coordinates in {} dimensions, and another in {}", ranks.rank(),
                   coordinates_.dimensions, dimensions);
        }
        if (gradient_.given && edges.global_columns != vertices) {
            refuse("rank {} gave {} as the gradient's columns, and another {}; each gives the vertices of all ranks",
                   ranks.rank(), edges.global_columns, vertices);
        }
    });
    const Index all_rows = ranks.sum(rows);
    if (mesh.gradient) check_gradient_shape("the gradient", ranks.sum(edges.rows()), vertices, all_rows);
    if (dimensions == 0) return mesh;
    mesh.nodes = ranks.sum(std::ssize(coordinates_.points) / dimensions);
    check_node_count("the array of coordinates", mesh.nodes, all_rows,
                     mesh.gradient ? std::optional(vertices) : std::nullopt);
    return mesh;
}

}  // namespace krylith
