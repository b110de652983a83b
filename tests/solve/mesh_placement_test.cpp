#include <numeric>

#include "models/shuffle.hpp"
#include "solve/mesh/placement.hpp"
#include "support/caller.hpp"
#include "support/meshes.hpp"

namespace krylith::test {
namespace {

using Vector = std::vector<double>;

/// Unknown i becomes unknown moved[i].
template <class T>
TestMatrix<T> renumbered(const TestMatrix<T>& a, const std::vector<Index>& moved, bool columns_too = true) {
    TestMatrix<T> result = a;
    for (Index i = 0; i < a.size(); ++i) {
        auto& row = result.rows[moved[i]] = a.rows[i];
        for (auto& entry : row) entry.first = columns_too ? moved[entry.first] : entry.first;
    }
    return result;
}

std::vector<Index> table(Index count, const std::function<Index(Index)>& function) {
    std::vector<Index> values(count);
    for (Index i = 0; i < count; ++i) values[i] = function(i);
    return values;
}

/// A system whose rows have gone to their `owners`, and a mesh of which the last rank has given all.
template <class T>
struct Placed {
    Placed(const TestMatrix<T>& a, const std::vector<int>& owners, std::span<const double> points, int dimensions,
           const TestMatrix<double>* gradient = nullptr, Index vertices = 0)
        : system(System<T>::from_rows(context(), a.local_rows(), {.block_size = 0, .owners = owners})) {
        GivenMesh given{on_last_rank() ? points : points.first(0), dimensions,
                        dimensions > 0 ? std::ssize(points) / dimensions : 0};
        const CsrBlock<double> edges = gradient != nullptr ? gradient->local_rows() : CsrBlock<double>();
        if (gradient != nullptr) given.gradient = {edges.offsets, edges.columns, edges.values, 0, vertices};
        const auto upload = [&](const T* column) { return system.upload(column, 1, system.matrix().rows()); };
        mesh = place_mesh<T>(given, system.matrix(), system.user_rows(), upload);
        std::vector<T> numbers(a.size());
        for (Index i = 0; i < a.size(); ++i) numbers[i] = static_cast<double>(i);
        for (const T number : on_host(upload(local_part(numbers).data()), 0))
            user_rows.push_back(static_cast<Index>(real(number)));
    }

    template <class X>
    static std::vector<X> on_host(const Vectors<X>& vectors, int column) {
        Buffer<X> copy(context().device(), vectors.block().rows);
        copy.copy_from(vectors.column(column));
        return copy.download();
    }

    /// `label` gives the place of a user's row in the order node by node.
    void expect_nodes(std::span<const double> points, int per_node, const std::function<Index(Index)>& label) const {
        ASSERT_EQ(mesh->places.block().columns, 3);
        EXPECT_EQ(mesh->unknowns_per_node, per_node);
        const std::vector<Index> nodes = mesh->nodes.download();
        const std::vector<LocalIndex> components = mesh->components.download();
        for (int axis = 0; axis < 3; ++axis) {
            const Vector places = on_host(mesh->places, axis);
            for (Index i = 0; i < std::ssize(user_rows); ++i) {
                ASSERT_EQ(nodes[i] * per_node + components[i], label(user_rows[i]));
                ASSERT_EQ(places[i], points[3 * nodes[i] + axis]);
            }
        }
    }

    /// Each row takes the coordinates to what the user's does, and each vertex is where most of its edges are.
    void expect_edges(const TestMatrix<double>& gradient, std::span<const double> points) const {
        const DistributedCsr<T>& placed = *mesh->gradient;
        const std::vector<Index> offsets = placed.local.offsets.download();
        const std::vector<LocalIndex> columns = placed.local.columns.download();
        const std::vector<T> values = placed.local.values.download();
        for (int axis = 0; axis < 3; ++axis) {
            const Vector places = placed.exchange().extended(mesh->vertices.column(axis)).download();
            Index wrong = 0;
            for (Index i = 0; i < std::ssize(user_rows); ++i) {
                double difference = 0;
                for (Index k = offsets[i]; k < offsets[i + 1]; ++k) difference += real(values[k]) * places[columns[k]];
                for (const auto& [j, value] : gradient.rows[user_rows[i]]) difference -= value * points[3 * j + axis];
                wrong += std::abs(difference) > 1e-12 ? 1 : 0;
            }
            EXPECT_EQ(wrong, 0);
        }
        const std::vector<LocalIndex> numbers = placed.column_numbers().download();
        Vector uses(placed.columns.range.global);
        for (const LocalIndex column : columns) ++uses[numbers[column]];
        Vector most = uses;
        world().max_each(std::span(most));
        for (Index j = 0; j < placed.columns.range.count; ++j) {
            ASSERT_GT(uses[numbers[j]], 0);
            ASSERT_EQ(uses[numbers[j]], most[numbers[j]]);
        }
    }

    System<T> system;
    std::shared_ptr<const MeshHints<T>> mesh;
    std::vector<Index> user_rows;  ///< of each stored one
};

TEST(MeshPlacement, TellsTheOrderOfTheUnknownsFromTheMatrix) {
    const ElementSystem solid = whole_element_system("solid", 4);
    const auto a = as_test_matrix<ComplexDouble>(solid.a);
    const Index nodes = a.size() / 3;
    const std::vector<int> owners = dealt_owners(a.size());
    Placed(a, owners, solid.coordinates, 3).expect_nodes(solid.coordinates, 3, [](Index row) { return row; });

    const auto by_components = renumbered(a, table(a.size(), [&](Index i) { return i / 3 + i % 3 * nodes; }));
    Placed(by_components, owners, solid.coordinates, 3).expect_nodes(solid.coordinates, 3, [&](Index row) {
        return row % nodes * 3 + row / nodes;
    });
}

TEST(MeshPlacement, TakesAPointForEachUnknown) {
    const ElementSystem flow = whole_element_system("stokes", 2);
    Placed(as_test_matrix<double>(flow.a), dealt_owners(flow.a.rows()), flow.coordinates, 3)
        .expect_nodes(flow.coordinates, 1, [](Index row) { return row; });
}

TEST(MeshPlacement, LeavesOutAnAxisAlongWhichAllPointsAgree) {
    Vector points;
    for (int y = 0; y < 6; ++y) {
        for (int x = 0; x < 6; ++x) points.insert(points.end(), {1.0 * x, 0.1, 1.0 * y});
    }
    const Placed placed(TestMatrix<double>::grid(6, 0, 0), dealt_owners(36), points, 3);
    ASSERT_EQ(placed.mesh->places.block().columns, 2);
    const Vector second = Placed<double>::on_host(placed.mesh->places, 1);
    for (Index i = 0; i < std::ssize(second); ++i) EXPECT_EQ(second[i], placed.user_rows[i] / 6);
}

TEST(MeshPlacement, ServesScaledRowsRepeatedEntriesAndRemovedVertices) {
    const ElementSystem coil = whole_element_system("maxwell", 3);
    const auto a = as_test_matrix<ComplexDouble>(coil.a);
    auto gradient = as_test_matrix<double>(*coil.gradient);
    for (Index i = 0; auto& row : gradient.rows) {
        std::erase_if(row, [&](const auto& entry) { return coil.coordinates[3 * entry.first] == 0; });
        for (auto& entry : row) entry.second *= static_cast<double>(1 + i % 5);
        if (++i % 2 == 0 && !row.empty()) row.insert(row.end(), {{row[0].first, row[0].second /= 2}, {63, 0}});
    }
    const Placed placed(a, dealt_owners(a.size()), coil.coordinates, 3, &gradient, 64);
    EXPECT_EQ(placed.mesh->gradient->columns.range.global, 48);
    placed.expect_edges(gradient, coil.coordinates);

    const Placed alone(a, dealt_owners(a.size()), {}, 0, &gradient, 64);
    EXPECT_EQ(alone.mesh->gradient->entries(), placed.mesh->gradient->entries());
    EXPECT_EQ(alone.mesh->vertices.block().columns, 0);
}

TEST(MeshPlacement, FollowsTheOrderThatARankGivesItsRows) {
    const ElementSystem coil = whole_element_system("maxwell", 17);
    const Index rows = coil.a.rows();
    const Shuffle shuffle(rows);
    const std::vector<Index> moved = table(rows, [&](Index i) { return shuffle.forward(i); });
    const auto gradient = renumbered(as_test_matrix<double>(*coil.gradient), moved, false);
    std::vector<int> owners = dealt_owners(rows);
    const Index first = world().sum_before(std::ssize(owners));
    for (Index i = 0; i < std::ssize(owners); ++i)
        owners[i] = shuffle.backward(first + i) < 1000 ? 0 : world().size() - 1;
    const Placed placed(renumbered(as_test_matrix<double>(coil.a), moved), owners, coil.coordinates, 3, &gradient,
                        coil.gradient->global_columns);
    EXPECT_NE(dynamic_cast<const SparseMatrix<double>&>(placed.system.matrix()).order(), nullptr);
    placed.expect_edges(gradient, coil.coordinates);
}

}  // namespace
}  // namespace krylith::test
