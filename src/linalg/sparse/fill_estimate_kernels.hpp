#pragma once

#include "linalg/partitioner/graph_kernels.hpp"
#include "linalg/sell/stored_rows.hpp"

namespace krylith::fill_in {

/// The tie between two cells for each row that it takes to separate them.
inline constexpr LocalIndex tie_per_row = 512;

/// Of a longer row, only about so many entries are read, evenly spaced.
inline constexpr LocalIndex most_read = 512;

/// Of a row's neighbours. A sample of a wide stencil gives about the same cells and separators.
inline constexpr LocalIndex most_kept = 32;

/// Over rows: weighs them by their neighbours and counts those that they keep or, once the counts are summed, lists
/// them.
template <class T>
struct ListNeighbours {
    StoredRows stored;
    const T* values;
    Index* offsets;
    LocalIndex* weights;
    LocalIndex* neighbours;

    KRYLITH_HD void operator()(Index row) const {
        const StoredRow entries = stored.entries(row);
        const auto each_neighbour = [&](const auto& visit) {
            for (Index k = 0, step = 1 + entries.width / most_read; k < entries.width; k += step) {
                const LocalIndex column = entries.column(k);
                if (column != row && !(values[entries.position(k)] == T{0})) visit(column);
            }
        };
        LocalIndex degree = neighbours != nullptr ? weights[row] : 0;
        if (neighbours == nullptr) each_neighbour([&](LocalIndex) { ++degree; });
        const LocalIndex step = 1 + degree / most_kept;
        LocalIndex skipped = step > 1 ? static_cast<LocalIndex>(scramble(row) >> 33U) % step : 0;
        if (neighbours == nullptr) {
            weights[row] = degree;
            offsets[row] = step > 1 ? (degree + skipped) / step : degree;
            return;
        }
        LocalIndex* out = neighbours + offsets[row];
        each_neighbour([&](LocalIndex column) {
            if (++skipped < step) return;
            skipped = 0;
            *out++ = column;
        });
    }
};

/// Over random rows. Looks whether a random edge of each has its opposite, where this rank can tell.
template <class T>
struct SampleRows {
    struct Sums {
        double edges;
        double one_way;
    };
    partitioner::GraphView graph;
    StoredRows stored;
    const T* values;

    KRYLITH_HD void operator()(Index sample, Sums& sums) const {
        const std::uint64_t key = scramble(graph.first + sample);
        const auto v = static_cast<Index>(key % stored.rows);
        const Index degree = graph.offsets[v + 1] - graph.offsets[v];
        if (degree == 0) return;
        const LocalIndex u = graph.neighbours[graph.offsets[v] + static_cast<Index>(scramble(key) % degree)];
        if (u == v || u >= stored.rows) return;
        const StoredRow entries = stored.entries(u);
        if (entries.width > most_read) return;
        bool found = false;
        for (Index k = 0; k < entries.width && !found; ++k)
            found = entries.column(k) == v && !(values[entries.position(k)] == T{0});
        sums.edges += 1;
        sums.one_way += found ? 0 : 1;
    }
};

/// Over vertices. Counts the edges that come to each from another cell.
struct CountCutEdges {
    partitioner::GraphView graph;
    const LocalIndex* cells;
    Index* incoming;

    KRYLITH_HD void operator()(Index v) const {
        graph.each_edge(v, [&](LocalIndex u, LocalIndex) {
            if (cells[u] != cells[v]) take_ticket(incoming + u);
        });
    }
};

/// Over what other ranks have counted for these vertices.
struct AddCounts {
    const Index* counts;
    const LocalIndex* vertices;
    Index* totals;
    KRYLITH_HD void operator()(Index i) const { add_shared(totals + vertices[i], counts[i]); }
};

/// Over vertices. A separator needs one end of each cut edge, and does best with the end that has more of them. So
/// an edge's tie is its share in that end. Where nearly all edges are cut, as in an expander, it needs both ends.
struct TieCutEdges {
    partitioner::GraphView graph;
    const LocalIndex* cells;
    const Index* incoming;
    LocalIndex* ties;

    KRYLITH_HD void operator()(Index v) const {
        const LocalIndex own = cells[v];
        Index outgoing = 0;
        graph.each_edge(v, [&](LocalIndex u, LocalIndex) { outgoing += cells[u] != own ? 1 : 0; });
        const Index first = graph.offsets[v];
        const Index end = graph.offsets[v + 1];
        const float cut = outgoing > 0 ? static_cast<float>(outgoing) / static_cast<float>(end - first) : 0;
        const auto whole = static_cast<unsigned>(tie_per_row * (cut * cut * cut)) + tie_per_row;
        for (Index k = first; k < end; ++k) {
            const LocalIndex u = graph.neighbours[k];
            ties[k] = 0;
            if (outgoing == 0 || cells[u] == own) continue;
            const LocalIndex sharers = partitioner::saturated(incoming[u] > outgoing ? incoming[u] : outgoing);
            ties[k] = static_cast<LocalIndex>(whole / sharers);
        }
    }
};

/// The sums of the first three powers of the cells' boundaries.
struct Boundaries {
    double sum;
    double squares;
    double cubes;
};

/// Over cells. Each gets the sum of its ties for a weight, so that no seeds go to parts that are finished.
struct MeasureBoundaries {
    using Sums = Boundaries;
    partitioner::GraphView graph;
    double rows_per_tie;
    LocalIndex* weights;

    KRYLITH_HD void operator()(Index cell, Sums& sums) const {
        Index ties = 0;
        graph.each_edge(cell, [&](LocalIndex, LocalIndex tie) { ties += tie; });
        weights[cell] = partitioner::saturated(ties);
        const double rows = rows_per_tie * static_cast<double>(ties);
        sums.sum += rows;
        sums.squares += rows * rows;
        sums.cubes += rows * rows * rows;
    }
};

/// Over cells.
struct FindHeaviest {
    using Maxima = double;
    const LocalIndex* weights;
    KRYLITH_HD void operator()(Index cell, Maxima& heaviest) const { raise_to(heaviest, weights[cell]); }
};

/// Over vertices.
struct CountCoupled {
    struct Sums {
        double rows;
        double edges;
    };
    const LocalIndex* weights;

    KRYLITH_HD void operator()(Index v, Sums& sums) const {
        sums.rows += weights[v] > 0 ? 1 : 0;
        sums.edges += weights[v];
    }
};

}  // namespace krylith::fill_in
