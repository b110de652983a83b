#pragma once

#include "linalg/distributed/emit_kernels.hpp"
#include "precond/maxwell/star_search.hpp"
#include "precond/maxwell/zone_kernels.hpp"

namespace krylith::maxwell {

/// The lower triangle of a small symmetric matrix for each vertex.
struct StarBlocks {
    CsrView<double> stars;  ///< vertices by this rank's edges
    Index* offsets;
    double* values;

    /// 0 for a star that is too large to have a block.
    [[nodiscard]] KRYLITH_HD int size(Index vertex) const {
        const Index edges = stars.offsets[vertex + 1] - stars.offsets[vertex];
        return edges <= most_members ? static_cast<int>(edges) : 0;
    }
    KRYLITH_HD static int place(int i, int j) { return i >= j ? i * (i + 1) / 2 + j : j * (j + 1) / 2 + i; }
};

struct SizeStarBlocks {
    StarBlocks blocks;
    KRYLITH_HD void operator()(Index vertex) const {
        blocks.offsets[vertex] = StarBlocks::place(blocks.size(vertex), 0);
    }
};

/// Over a warp for each vertex. The block's own gradient, which has a cycle to itself, is first lifted to the energy of
/// the diagonal.
struct InvertStarBlocks {
    CsrView<double> a;
    const double* diagonal;
    StarBlocks blocks;

    KRYLITH_HD void operator()(Index element) const {
        const Warp warp(element);
        const Index vertex = warp.task;
        const int size = blocks.size(vertex);
        const LocalIndex* edges = blocks.stars.columns + blocks.stars.offsets[vertex];
        const double* g = blocks.stars.values + blocks.stars.offsets[vertex];
        double* block = blocks.values + blocks.offsets[vertex];
        double norm = 0;
        warp.each(0, size, [&](int i) { norm += std::fabs(diagonal[edges[i]]) * g[i] * g[i]; });
        norm = warp.sum(norm);
        warp.each(0, size, [&](int i) {
            double* row = block + StarBlocks::place(i, 0);
            const double lift = norm > 0 ? std::fabs(diagonal[edges[i]]) * g[i] / norm : 0;
            for (int j = 0; j <= i; ++j) row[j] = lift * std::fabs(diagonal[edges[j]]) * g[j];
            int j = 0;
            for (Index k = a.offsets[edges[i]]; k < a.offsets[edges[i] + 1] && a.columns[k] <= edges[i]; ++k) {
                while (edges[j] < a.columns[k]) ++j;
                if (edges[j] == a.columns[k]) row[j] += a.values[k];
            }
        });
        for (int k = 0; k < size; ++k) sweep(warp, block, size, k, std::fabs(diagonal[edges[k]]));
    }

    /// After a sweep on each index, the block is the negative of its inverse. That is definite whatever the pivots.
    KRYLITH_HD static void sweep(const Warp& warp, double* block, int size, int k, double diagonal) {
        const double pivot = std::fmax(std::fabs(block[StarBlocks::place(k, k)]), 1e-8 * diagonal);
        const double weight = pivot > 0 ? 1 / pivot : 0;
        // The threads take the columns, so that they read each row together.
        for (int i = 0; i < size; ++i) {
            if (i == k) continue;
            const double factor = weight * block[StarBlocks::place(i, k)];
            double* row = block + StarBlocks::place(i, 0);
            for (int j = warp.rank; j <= i; j += Warp::threads) {
                if (j != k) row[j] -= factor * block[StarBlocks::place(j, k)];
            }
        }
        Warp::sync();
        warp.each(0, size, [&](int i) {
            double& value = block[StarBlocks::place(i, k)];
            value = i == k ? -weight : weight * value;
        });
    }
};

/// Over edges: the rows of their two blocks, merged. The diagonal stands in for a missing one.
struct StarInverseRows {
    CsrView<double> gradient;
    const double* diagonal;
    StarBlocks blocks;

    struct Row {
        const LocalIndex* edges = nullptr;
        const double* block = nullptr;
        int size = 0;
        int own = 0;
        int next = 0;

        [[nodiscard]] KRYLITH_HD Index column(Index past_all) const { return next < size ? edges[next] : past_all; }
        KRYLITH_HD double take(Index edge) {
            return next < size && edges[next] == edge ? -block[StarBlocks::place(own, next++)] : 0;
        }
    };

    [[nodiscard]] KRYLITH_HD Row row_of(Index edge, int end) const {
        const Index k = gradient.offsets[edge] + end;
        if (k >= gradient.offsets[edge + 1]) return {};
        const LocalIndex vertex = gradient.columns[k];
        Row row{blocks.stars.columns + blocks.stars.offsets[vertex], blocks.values + blocks.offsets[vertex],
                blocks.size(vertex)};
        row.own = static_cast<int>(place_in(row.edges, row.size, static_cast<LocalIndex>(edge)));
        return row;
    }

    KRYLITH_HD void operator()(Index edge, Emit<double>& emit) const {
        constexpr Index past_all = Index{1} << 40;
        Row one = row_of(edge, 0);
        Row other = row_of(edge, 1);
        const int missing = (one.size == 0 ? 1 : 0) + (other.size == 0 ? 1 : 0);
        const double own = diagonal[edge] != 0 ? missing / std::fabs(diagonal[edge]) : 0;
        if (missing == 2) return emit(edge, own);
        while (one.next < one.size || other.next < other.size) {
            const Index column =
                one.column(past_all) < other.column(past_all) ? one.column(past_all) : other.column(past_all);
            emit(column, one.take(column) + other.take(column) + (column == edge ? own : 0));
        }
    }
};

}  // namespace krylith::maxwell
