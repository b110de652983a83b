#pragma once

#include <cstdint>

#include "linalg/distributed/emit_kernels.hpp"

namespace krylith::amg {

/// A set of neighbours as a Bloom filter, which any rank can compare with another.
struct alignas(16) Neighbourhood {
    static constexpr int words = 15;
    std::int32_t size;
    std::uint32_t bits[words];

    KRYLITH_HD void add(Index member) {
        const auto bit = static_cast<std::uint32_t>(scramble(member) >> 32U) % (32 * words);
        bits[bit / 32] |= 1U << bit % 32;
        ++size;
    }

    [[nodiscard]] KRYLITH_HD bool lies_in(const Neighbourhood& other) const {
        if (size > other.size) return false;
        for (int w = 0; w < words; ++w) {
            if ((bits[w] & ~other.bits[w]) != 0) return false;
        }
        return true;
    }
};

/// Over the rows of a pattern.
struct CollectNeighbours {
    const Index* offsets;
    const LocalIndex* columns;
    const LocalIndex* numbers;  ///< global, of the columns
    Neighbourhood* sets;

    KRYLITH_HD void operator()(Index row) const {
        Neighbourhood set{};
        for (Index k = offsets[row]; k < offsets[row + 1]; ++k) set.add(numbers[columns[k]]);
        sets[row] = set;
    }
};

/// The nodes that cover a middle one, and the vertices among them. Fewer are left beside a fixed wall.
struct MiddleKind {
    int vertices = 0;  ///< 0 if no middle has that many covers
    double weight = 0;
    bool by_wall = false;

    KRYLITH_HD static MiddleKind with(int covers) {
        switch (covers) {
            case 2:
                return {2, 0.5, false};
            case 8:
                return {4, 0.25, false};
            case 26:
                return {8, 0.125, false};
            case 1:
                return {1, 0.5, true};
            case 5:
                return {2, 0.25, true};
            case 17:
                return {4, 0.125, true};
            default:
                return {};
        }
    }
};

/// Over nodes: marks the entries of those that cover it, and counts them. A node with the same neighbours as another
/// counts none, since either may be the vertex.
struct FindCovers {
    CsrView<double> graph;
    const Neighbourhood* sets;
    std::uint8_t* covers;
    LocalIndex* counts;

    KRYLITH_HD void operator()(Index node) const {
        const Neighbourhood own = sets[node];
        int count = 0;
        bool has_twin = false;
        for (Index k = graph.offsets[node]; k < graph.offsets[node + 1]; ++k) {
            const LocalIndex other = graph.columns[k];
            const bool covered = other != node && own.lies_in(sets[other]);
            covers[k] = covered ? 1 : 0;
            count += covered ? 1 : 0;
            has_twin = has_twin || (covered && sets[other].size == own.size);
        }
        counts[node] = has_twin ? 0 : count;
    }
};

struct Covers {
    CsrView<double> graph;
    const std::uint8_t* marks;
    const LocalIndex* counts;

    template <class Visit>
    KRYLITH_HD void each_vertex(Index node, const Visit& visit) const {
        for (Index k = graph.offsets[node]; k < graph.offsets[node + 1]; ++k) {
            if (marks[k] != 0 && MiddleKind::with(counts[graph.columns[k]]).vertices == 0) visit(graph.columns[k]);
        }
    }
};

/// Over nodes: marks those that stay. One without neighbours needs no coarse unknowns.
template <class T>
struct KeepVertices {
    struct Sums {
        double coupled;
        double kept;
        double middles;  ///< off the walls
    };
    Covers covers;
    CsrView<T> a;
    int size;
    const double* units;
    Index* kept;

    KRYLITH_HD void operator()(Index node, Sums& sums) const {
        kept[node] = 0;
        if (covers.graph.offsets[node + 1] - covers.graph.offsets[node] <= 1) return;
        const MiddleKind kind = MiddleKind::with(covers.counts[node]);
        int vertices = 0;
        covers.each_vertex(node, [&](LocalIndex /*vertex*/) { ++vertices; });
        const bool middle = kind.vertices > 0 && vertices == kind.vertices && (!kind.by_wall || leans_on_wall(node));
        kept[node] = middle ? 0 : 1;
        sums.coupled += 1;
        sums.kept += middle ? 0 : 1;
        sums.middles += middle && !kind.by_wall ? 1 : 0;
    }

    [[nodiscard]] KRYLITH_HD bool leans_on_wall(Index node) const {
        T sum = 0;
        double total = 0;
        for (Index k = a.offsets[node * size]; k < a.offsets[(node + 1) * size]; ++k) {
            sum += a.values[k] * units[a.columns[k]];
            total += magnitude(a.values[k]) * units[a.columns[k]];
        }
        return magnitude(sum) > 1e-5 * total;
    }
};

/// Over nodes: a bit for each unknown that is not fixed.
struct MarkFreeUnknowns {
    const double* units;
    int size;
    LocalIndex* free;

    KRYLITH_HD void operator()(Index node) const {
        LocalIndex bits = 0;
        for (int c = 0; c < size; ++c) bits |= units[node * size + c] != 0 ? 1 << c : 0;
        free[node] = bits;
    }
};

template <class T>
struct LinearRows {
    Covers covers;
    int size;
    const LocalIndex* numbers;  ///< among the kept nodes, or -1
    const LocalIndex* free;
    const double* units;

    KRYLITH_HD void operator()(Index row, Emit<T>& emit) const {
        const Index node = row / size;
        const auto c = static_cast<int>(row % size);
        if (numbers[node] >= 0) return emit(Index{numbers[node]} * size + c, T{units[row] != 0 ? units[row] : 1});
        if (units[row] == 0) return;
        const double weight = units[row] * MiddleKind::with(covers.counts[node]).weight;
        covers.each_vertex(node, [&](LocalIndex vertex) {
            if (numbers[vertex] >= 0 && (free[vertex] >> c & 1) != 0)
                emit(Index{numbers[vertex]} * size + c, T{weight});
        });
    }
};

/// Over coarse rows.
template <class T>
struct TakeVertexValues {
    const LocalIndex* kept;
    int size;
    const double* units;
    Block<T> fine;
    Block<T> coarse;

    KRYLITH_HD void operator()(Index row) const {
        const Index from = Index{kept[row / size]} * size + row % size;
        for (int j = 0; j < coarse.columns; ++j) coarse(row, j) = units[from] != 0 ? fine(from, j) / units[from] : T{0};
    }
};

}  // namespace krylith::amg
