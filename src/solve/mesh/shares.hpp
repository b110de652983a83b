#pragma once

// The user's nodes and edges on the device, checked, in the shares in which the ranks were given them. All is
// collective.

#include "linalg/distributed/workers.hpp"
#include "solve/mesh/given_mesh.hpp"
#include "solve/mesh/kernels.hpp"

namespace krylith::mesh {

template <class Item>
struct Shares {
    RowPartition partition;
    Buffer<Item> own;

    /// The items of these numbers, from whichever ranks have them.
    [[nodiscard]] Buffer<Item> fetch(const Workers& workers, const Buffer<Index>& numbers) const;
};

/// Refuses a row that is not the difference along an edge.
Shares<Edge> read_edges(const Workers& workers, const GivenMesh::Gradient& gradient);

class Points {
public:
    /// Refuses coordinates that are not finite, or all the same.
    Points(const Workers& workers, const GivenMesh& given);

    [[nodiscard]] const Shares<Point>& shares() const { return shares_; }

    /// Not collective. For each axis along which the points differ: how far apart these pairs lie, in units of the mean
    /// distance of all points from their middle. That is 1 or more for pairs taken at random.
    [[nodiscard]] std::vector<double> relative(const Distances& distances) const;

    /// A column for each axis. If the mesh `may_be_flat`, that includes those along which the points do not differ.
    [[nodiscard]] Vectors<double> as_columns(const Buffer<Point>& points, bool may_be_flat) const;

private:
    Workers workers_;
    int dimensions_;
    Shares<Point> shares_;
    Point spread_{};
};

}  // namespace krylith::mesh
