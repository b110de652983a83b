#include "solve/mesh/shares.hpp"

#include <algorithm>

#include "core/errors.hpp"
#include "linalg/partitioner/ghosts.hpp"

namespace krylith::mesh {
namespace {

static_assert(most_dimensions == GivenMesh::most_dimensions);

template <class Item>
Shares<Item> unset_shares(const Workers& workers, Index count) {
    return {workers.partition(count), workers.allocate<Item>(count)};
}

}  // namespace

template <class Item>
Buffer<Item> Shares<Item>::fetch(const Workers& workers, const Buffer<Index>& numbers) const {
    const partitioner::Ghosts ghosts(workers.context(), partition, numbers.data(), numbers.size());
    const auto known = workers.allocate<Item>(ghosts.size());
    workers.device().copy(known.data(), own.data(), own.bytes());
    ghosts.fetch(known.data());
    auto found = workers.allocate<Item>(numbers.size());
    workers.device().run(found.size(),
                         LookUpItems<Item>{ghosts.numbering(), known.data(), numbers.data(), found.data()});
    return found;
}

template struct Shares<Point>;
template struct Shares<Edge>;

Shares<Edge> read_edges(const Workers& workers, const GivenMesh::Gradient& gradient) {
    const DeviceCsr<double> csr = gradient.upload(workers.context());
    const Index rows = csr.offsets.size() - 1;
    auto edges = unset_shares<Edge>(workers, rows);
    workers.ranks().agree([&] {
        const auto faults = evaluate(workers.device(), rows,
                                     ReadEdges{csr.offsets.data(), csr.columns.data(), csr.values.data(), rows,
                                               gradient.vertices, edges.own.data()});
        const auto name = [&](double from_end) {
            return fmt::format("row {} of the gradient, counted from 0,",
                               edges.partition.end(workers.ranks().rank()) - static_cast<Index>(from_end));
        };
        const char* rule = "each row needs -1 at the vertex where its edge starts, and +1 where it ends";
        if (faults.out_of_range > 0)
            refuse("{} has an entry outside its {} columns", name(faults.out_of_range), gradient.vertices);
        if (faults.not_finite > 0) refuse("{} has an entry that is not finite", name(faults.not_finite));
        if (faults.too_long > 0) {
            refuse("{} has more than two entries; {}. For elements of a higher order, leave the gradient out",
                   name(faults.too_long), rule);
        }
        if (faults.unbalanced == 0) return;
        Edge edge{};
        workers.device().download(&edge, edges.own.data() + rows - static_cast<Index>(faults.unbalanced), sizeof edge);
        refuse("{} has the entries {} and {}; {}, or a multiple of both", name(faults.unbalanced), edge.values[0],
               edge.values[1], rule);
    });
    return edges;
}

Points::Points(const Workers& workers, const GivenMesh& given)
    : workers_(workers),
      dimensions_(given.dimensions),
      shares_(unset_shares<Point>(workers, std::ssize(given.coordinates) / given.dimensions)) {
    const Communicator& ranks = workers.ranks();
    const Index count = shares_.own.size();
    ranks.agree([&] {
        const Buffer<double> coordinates(workers.device(), given.coordinates);
        const double from_end =
            evaluate(workers.device(), count, ReadPoints{coordinates.data(), dimensions_, count, shares_.own.data()});
        if (from_end == 0) return;
        refuse("the coordinates of node {}, counted from 0, are not finite",
               shares_.partition.end(ranks.rank()) - static_cast<Index>(from_end));
    });

    // Measured from one of the points, the middle is exact along an axis where they do not differ.
    Point middle{};
    if (count > 0) std::copy_n(given.coordinates.begin(), dimensions_, middle.at);
    ranks.broadcast(middle, shares_.partition.owner(0));
    const auto nodes = static_cast<double>(given.nodes);
    const Point offsets = workers.reduce(count, SumOffsets{shares_.own.data(), middle, false});
    for (int axis = 0; axis < dimensions_; ++axis) middle.at[axis] += offsets.at[axis] / nodes;
    spread_ = workers.reduce(count, SumOffsets{shares_.own.data(), middle, true});

    if (!is_finite(spread_.at[0] + spread_.at[1] + spread_.at[2]))
        refuse("the coordinates are too large to be added up; give them in larger units");
    const double widest = std::ranges::max(spread_.at);
    if (widest == 0) refuse("the coordinates put all {} nodes in one place; were they ever filled in?", given.nodes);
    for (double& spread : spread_.at) spread = spread > 1e-12 * widest ? spread / nodes : 0;  // less is rounding
}

std::vector<double> Points::relative(const Distances& distances) const {
    std::vector<double> ratios;
    for (int axis = 0; axis < dimensions_; ++axis) {
        if (spread_.at[axis] > 0)
            ratios.push_back(distances.along.at[axis] / std::max(distances.pairs, 1.0) / spread_.at[axis]);
    }
    return ratios;
}

Vectors<double> Points::as_columns(const Buffer<Point>& points, bool may_be_flat) const {
    std::vector<int> axes;
    for (int axis = 0; axis < dimensions_; ++axis) {
        if (may_be_flat || spread_.at[axis] > 0) axes.push_back(axis);
    }
    auto columns = workers_.vectors<double>(points.size(), static_cast<int>(axes.size()));
    for (int j = 0; j < std::ssize(axes); ++j)
        workers_.device().run(points.size(), CopyAxis{points.data(), axes[j], columns.column(j)});
    return columns;
}

}  // namespace krylith::mesh
