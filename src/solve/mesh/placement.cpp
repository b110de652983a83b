#include "solve/mesh/placement.hpp"

#include <algorithm>
#include <numeric>

#include "core/errors.hpp"
#include "solve/mesh/shares.hpp"
#include "solve/mesh/vertices.hpp"

namespace krylith {
namespace mesh {
namespace {

/// In a mesh that is not tiny, neighbours are much nearer than this along some axis; see Points::relative.
constexpr double far_apart = 0.8;
/// Below these, a mesh is so coarse that most of it is near any point: vertices, and rows for each entry of a row.
constexpr Index least_vertices = 200;
constexpr double least_sparsity = 30;
/// Of the edges that share an element, a third or more meet at a vertex.
constexpr double least_meeting = 0.05;
constexpr Index sampled_rows = 30'000;

template <Scalar T>
class Placement {
public:
    Placement(const SparseMatrix<T>& a, Index user_rows, const ToStoredOrder<T>& to_stored_order)
        : a_(a),
          workers_(a.context()),
          user_rows_(workers_.own(workers_.partition(user_rows))),
          to_stored_order_(to_stored_order),
          stride_(ceil_divide(user_rows_.global, sampled_rows)) {}

    /// Takes the order of the unknowns in which the coupled ones lie nearest.
    [[nodiscard]] MeshHints<T> of_nodes(const GivenMesh& given) const {
        const Points points(workers_, given);
        const Index per_node = user_rows_.global / given.nodes;
        MeshHints<T> hints;
        Distances nearest{};
        const auto total = [&](const Distances& distances) {
            const std::vector<double> along = points.relative(distances);
            return std::accumulate(along.begin(), along.end(), 0.0);
        };
        for (const UnknownOrder& order : usual_orders(per_node)) {
            auto [nodes, components] = label(order);
            const Buffer<Point> places = points.shares().fetch(workers_, nodes);
            const auto distances = sample<Distances>(places);
            if (hints.unknowns_per_node > 0 && total(distances) >= (1 - 1e-6) * total(nearest)) continue;
            nearest = distances;
            hints.places = points.as_columns(places, per_node >= given.dimensions);
            hints.unknowns_per_node = static_cast<int>(per_node);
            hints.nodes = std::move(nodes);
            hints.components = std::move(components);
        }
        if (tells(nearest.pairs) && std::ranges::min(points.relative(nearest)) > far_apart) {
            refuse(
                "the coordinates do not belong to this matrix: unknowns that it couples lie no nearer than any others. "
                "They were taken as {} points in {} dimension{}, with {} unknown{} at each; give the points in the "
                "order of the unknowns, with a row for each",
                given.nodes, given.dimensions, given.dimensions == 1 ? "" : "s", per_node, per_node == 1 ? "" : "s");
        }
        return hints;
    }

    [[nodiscard]] MeshHints<T> of_edges(const GivenMesh& given) const {
        const Buffer<Edge> edges = read_edges(workers_, *given.gradient).fetch(workers_, label({0, 1, 1}).first);
        const auto meetings = sample<Meetings>(edges);
        if (tells(meetings.pairs) && meetings.met < least_meeting * meetings.pairs) {
            refuse(
                "the gradient does not belong to this matrix: hardly any edges that it couples meet at a vertex. Give "
                "the gradient's rows in the order of the unknowns");
        }
        // If the user's order of the edges was poor, that of the vertices is likely no better.
        auto [gradient, numbers] = place_vertices<T>(workers_, edges, given.gradient->vertices, a_.order() != nullptr);
        MeshHints<T> hints;
        if (given.dimensions > 0) hints.vertices = coordinates_of(gradient, numbers, given);
        hints.gradient = std::move(gradient);
        return hints;
    }

private:
    /// Node by node; component by component; and that within the rows of each rank.
    [[nodiscard]] std::vector<UnknownOrder> usual_orders(Index per_node) const {
        std::vector<UnknownOrder> orders{{0, 1, per_node}};
        if (per_node > 1) orders.push_back({0, user_rows_.global / per_node, per_node});
        if (per_node > 1 && workers_.ranks().size() > 1 && workers_.ranks().all(user_rows_.count % per_node == 0))
            orders.push_back({user_rows_.first, user_rows_.count / per_node, per_node});
        return orders;
    }

    /// The node and the component of each stored row.
    [[nodiscard]] std::pair<Buffer<Index>, Buffer<LocalIndex>> label(const UnknownOrder& order) const {
        const auto labels = workers_.allocate<T>(user_rows_.count);
        workers_.device().run(labels.size(), LabelUnknowns<T>{order, user_rows_.first, labels.data()});
        const Vectors<T> stored = to_stored_order_(labels.data());
        auto nodes = workers_.allocate<Index>(a_.rows());
        auto components = workers_.allocate<LocalIndex>(a_.rows());
        workers_.device().run(a_.rows(),
                              ReadLabels<T>{stored.column(0), order.per_node, nodes.data(), components.data()});
        return {std::move(nodes), std::move(components)};
    }

    /// Over the couplings of some rows, with an item for each stored row.
    template <class Tally, class Item>
    [[nodiscard]] Tally sample(const Buffer<Item>& items) const {
        const Buffer<Item> all = GhostExchange(workers_, a_.distribution().halo, a_.rows()).extended(items.data());
        return workers_.reduce(ceil_divide(a_.rows(), stride_),
                               SampleCouplings<T, Item, Tally>{a_.local().pattern().stored_rows(), a_.local().values(),
                                                               stride_, all.data()});
    }

    /// Whether a sample of that many couplings can speak against a hint.
    [[nodiscard]] bool tells(double pairs) const {
        const auto rows = static_cast<double>(user_rows_.global);
        const double in_a_row = pairs * static_cast<double>(stride_) / rows;
        return in_a_row >= 1 && rows >= least_sparsity * in_a_row;
    }

    [[nodiscard]] Vectors<double> coordinates_of(const DistributedCsr<T>& gradient, const Buffer<Index>& given_numbers,
                                                 const GivenMesh& given) const {
        const Points points(workers_, given);
        const Buffer<Point> own = points.shares().fetch(workers_, given_numbers);
        const Buffer<Point> all = gradient.exchange().extended(own.data());
        const Distances lengths =
            workers_.reduce(a_.rows(), MeasureEdges{gradient.view().offsets, gradient.view().columns, all.data()});
        if (gradient.columns.range.global >= least_vertices && std::ranges::min(points.relative(lengths)) > far_apart) {
            refuse(
                "the coordinates do not belong to this gradient: the two ends of an edge lie no nearer than any other "
                "vertices. Give the points in the order of the gradient's columns, with a row for each");
        }
        return points.as_columns(own, false);
    }

    const SparseMatrix<T>& a_;
    Workers workers_;
    RowRange user_rows_;
    const ToStoredOrder<T>& to_stored_order_;
    Index stride_;  ///< between the rows of a sample
};

}  // namespace
}  // namespace mesh

template <Scalar T>
std::shared_ptr<const MeshHints<T>> place_mesh(const GivenMesh& given, const Matrix<T>& a, Index user_rows,
                                               const ToStoredOrder<T>& to_stored_order) {
    const auto* sparse = dynamic_cast<const SparseMatrix<T>*>(&a);
    if (given.empty() || sparse == nullptr) return nullptr;
    const Device::Phase phase(a.context().device(), "mesh hints");
    const mesh::Placement<T> placement(*sparse, user_rows, to_stored_order);
    return std::make_shared<const MeshHints<T>>(given.gradient ? placement.of_edges(given) : placement.of_nodes(given));
}

#define INSTANTIATE(T)                                                                                 \
    template std::shared_ptr<const MeshHints<T>> place_mesh(const GivenMesh&, const Matrix<T>&, Index, \
                                                            const ToStoredOrder<T>&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
