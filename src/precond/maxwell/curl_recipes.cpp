#include "precond/maxwell/curl_recipes.hpp"

#include "linalg/csr/csr_algebra.hpp"
#include "linalg/distributed/make_rows.hpp"
#include "precond/maxwell/curl_recipes_kernels.hpp"
#include "precond/maxwell/star_blocks.hpp"

namespace krylith::maxwell {
namespace {

using Grid = amg::Grid<double>;
using Smoothing = amg::Smoothing<double>;
using Coarsening = std::optional<amg::Coarsening<double>>;

constexpr int degree = 2;
constexpr double interval = 8;

Smoothing smoothing_by_stars(const Grid& grid, const RealCsr& gradient) {
    return {.matrix = star_inverses(grid.a, gradient), .degree = degree, .interval = interval};
}

RealCsr smoothed(const Grid& grid, const RealCsr& tentative) {
    return product(make_rows_like<double>(grid.a, JacobiRows{grid.a.view(), grid.weights.data()}), tentative);
}

class CoarseEdges final : public amg::Recipe<double> {
public:
    explicit CoarseEdges(std::shared_ptr<const RealCsr> gradient)
        : finest_(std::move(gradient)), vertices_(finest_->columns.partition) {}

    Smoothing smoothing(const Grid& grid) override {
        // Coarse edges approximate less well than nodal fields. With less smoothing the steps grow with each level.
        return grid.depth == 0 ? smoothing_by_stars(grid, *finest_) : amg::chebyshev_smoothing(grid, 4, 25);
    }

    Coarsening coarsen(amg::SetUp& set_up, Grid& grid, const Smoothing& /*smoothing*/) override {
        if (vertices_.global_rows() == 0) return {};
        return amg::coarsen_by(set_up, grid, interpolation(grid));
    }

private:
    /// Small aggregates, as on stretched elements, do without smoothing, which would fill the coarse matrix.
    amg::Interpolation<double> interpolation(const Grid& grid) {
        const Device::Phase phase(grid.workers().device(), "coarse edges");
        amg::Interpolation<double> made = tentative(grid, aggregated_ends(grid, gradient_of(grid)));
        if (5 * made.p.columns.range.global > grid.range().global) return made;
        made.p = smoothed(grid, made.p);
        return made;
    }

    /// The vertices follow their edges to the ranks that hold the grid.
    RealCsr gradient_of(const Grid& grid) {
        if (grid.depth == 0) return finest_->copy();
        const Communicator& ranks = grid.ranks();
        const int rank = ranks.rank();
        const int end = std::min(rank + grid.rank_stride, ranks.size());
        const Index count = ranks.size() == 1              ? vertices_.global_rows()
                            : rank % grid.rank_stride == 0 ? vertices_.first(end) - vertices_.first(rank)
                                                           : 0;
        return make_rows<double>(grid.workers(), grid.a.row_partition, grid.workers().partition(count),
                                 CoarseGradientRows{grid.near_null.block()});
    }

    /// The aggregates at the ends of each edge, which become the vertices. GᵀA G is a Laplacian that knows the shapes
    /// of the elements and the jumps of the mass term.
    Buffer<Ends> aggregated_ends(const Grid& grid, const RealCsr& gradient) {
        const Workers& workers = grid.workers();
        Device& device = workers.device();
        const amg::Aggregates aggregates =
            amg::aggregates_of(Grid{.a = product(transposed(gradient), grid.a, gradient)});
        vertices_ = workers.partition(aggregates.count);
        device.run(gradient.columns.range.count,
                   NumberAggregates{static_cast<LocalIndex>(workers.own(vertices_).first), aggregates.of_node.data()});
        const Buffer<LocalIndex> names = gradient.exchange().extended(aggregates.of_node.data());
        Buffer<Ends> ends = workers.allocate<Ends>(grid.range().count);
        device.run(ends.size(), FindEnds{gradient.view(), names.data(), ends.data()});
        return ends;
    }

    /// A coarse edge lies on the rank of its lower end. Its ends go with it, in the place of near-null vectors.
    [[nodiscard]] amg::Interpolation<double> tentative(const Grid& grid, const Buffer<Ends>& ends) const {
        const Workers& workers = grid.workers();
        const auto coarse_ends = [&](bool lower) {
            return make_rows<double>(workers, grid.a.row_partition, vertices_, CoarseEndRows{ends.data(), lower});
        };
        const RealCsr lower = coarse_ends(true);
        LocalCsr<double> pairs = product(transposed(lower), coarse_ends(false)).with_global_columns();
        const RowPartition edges = workers.partition(pairs.values.size());
        Vectors<double> made = workers.vectors<double>(pairs.values.size(), 2);
        workers.device().run(pairs.rows(), NumberCoarseEdges{pairs.view(), workers.own(vertices_).first,
                                                             workers.own(edges).first, made.block()});
        pairs = with_ghost_rows(workers.context(), std::move(pairs), lower.columns.halo);
        return {.p = make_rows<double>(workers, grid.a.row_partition, edges,
                                       TentativeEdgeRows{ends.data(), lower.view(), pairs.view()}),
                .near_null = std::move(made)};
    }

    std::shared_ptr<const RealCsr> finest_;
    RowPartition vertices_;  ///< of the next grid, as they were made
};

class NodalFields final : public amg::Recipe<double> {
public:
    /// The coordinates must outlive the set-up.
    NodalFields(std::shared_ptr<const RealCsr> gradient, Block<double> vertices)
        : gradient_(std::move(gradient)), vertices_(vertices) {}

    Smoothing smoothing(const Grid& grid) override {
        return grid.depth == 0 ? smoothing_by_stars(grid, *gradient_)
                               : amg::chebyshev_smoothing(grid, degree, interval);
    }

    Coarsening coarsen(amg::SetUp& set_up, Grid& grid, const Smoothing& /*smoothing*/) override {
        if (grid.depth > 0) return amg::coarsen_by_aggregation(set_up, grid);
        if (gradient_->columns.range.global == 0) return {};
        return amg::coarsen_by(set_up, grid, {.p = prolongator(set_up, grid), .block_size = vertices_.columns});
    }

private:
    /// Π, from nodal vector fields to edges.
    [[nodiscard]] RealCsr interpolation(const RealCsr& gradient) const {
        const Workers& workers = gradient.workers;
        const Buffer<Point> points =
            workers.allocate<Point>(vertices_.rows + std::ssize(gradient.columns.halo.ghost_columns));
        workers.device().run(vertices_.rows, GatherPoints{vertices_, points.data()});
        gradient.exchange().refresh(points.data());
        const Buffer<LocalIndex> numbers = gradient.column_numbers();
        return make_rows<double>(workers, gradient.row_partition, workers.partition(vertices_.rows * vertices_.columns),
                                 NodalFieldRows{gradient.view(), numbers.data(), points.data(), vertices_.columns});
    }

    /// Π times the smoothed aggregation of each component. A level for the nodal fields themselves would save no
    /// steps, and on hexahedra it is as large as that of the edges.
    RealCsr prolongator(const amg::SetUp& set_up, const Grid& edges) {
        const Device::Phase phase(edges.workers().device(), "nodal fields");
        const RealCsr fields = interpolation(*gradient_);
        Grid nodal{.a = product(transposed(fields), edges.a, fields), .block_size = vertices_.columns};
        nodal.a = make_rows_like<double>(
            nodal.a, SameComponentRows{nodal.a.view(), nodal.a.column_numbers().data(), vertices_.columns});
        nodal.ranks().agree([&] { nodal.weights = amg::sweep_weights(nodal.workers().device(), nodal); });
        return product(fields,
                       smoothed(nodal, amg::tentative_interpolation(set_up, nodal, amg::aggregates_of(nodal)).p));
    }

    std::shared_ptr<const RealCsr> gradient_;
    Block<double> vertices_;
};

}  // namespace

std::shared_ptr<amg::Recipe<double>> coarse_edges_recipe(std::shared_ptr<const RealCsr> gradient) {
    return std::make_shared<CoarseEdges>(std::move(gradient));
}

std::shared_ptr<amg::Recipe<double>> nodal_fields_recipe(std::shared_ptr<const RealCsr> gradient,
                                                         Block<double> vertices) {
    return std::make_shared<NodalFields>(std::move(gradient), vertices);
}

}  // namespace krylith::maxwell
