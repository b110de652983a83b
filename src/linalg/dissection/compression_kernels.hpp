#pragma once

#include "linalg/dissection/compression.hpp"

namespace krylith::dissection {

/// Sums a hash of each entry, with the sign of its triangle. The sums of a symmetric pattern are zero.
struct HashAsymmetry {
    struct Sums {
        double words[3];  ///< of 21 bits each, so that they are exact
    };
    GraphView pattern;

    KRYLITH_HD void operator()(Index run, Sums& sums) const {
        visit_edges(pattern, run, [&](LocalIndex row, Index entry) {
            const LocalIndex column = pattern.neighbours[entry];
            const int sign = row < column ? 1 : row > column ? -1 : 0;
            const std::uint64_t hash = scramble(row < column ? pair_key(row, column) : pair_key(column, row));
            for (unsigned w = 0; w < 3; ++w) sums.words[w] += sign * static_cast<int>(hash >> 21 * w & 0x1fffffU);
        });
    }
};

/// Counts the entries of A + Aᵀ in each row or, given `keys`, puts them where `cursors` point.
struct MirrorEntries {
    GraphView pattern;
    Index* cursors;
    std::uint64_t* keys;

    KRYLITH_HD void operator()(Index run) const {
        visit_edges(pattern, run, [&](LocalIndex row, Index entry) {
            const LocalIndex column = pattern.neighbours[entry];
            put(row, column);
            if (!holds(column, row)) put(column, row);
        });
    }

    KRYLITH_HD void put(LocalIndex row, LocalIndex column) const {
        const Index at = take_ticket(cursors + row);
        if (keys != nullptr) keys[at] = pair_key(column, 0);
    }

    [[nodiscard]] KRYLITH_HD bool holds(LocalIndex row, LocalIndex column) const {
        for (Index low = pattern.offsets[row], high = pattern.offsets[row + 1]; low < high;) {
            const Index middle = (low + high) / 2;
            if (pattern.neighbours[middle] == column) return true;
            if (pattern.neighbours[middle] < column) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        return false;
    }
};

KRYLITH_HD bool is_isolated(const GraphView& graph, Index v) {
    return graph.degree(v) == 0 || (graph.degree(v) == 1 && graph.neighbours[graph.offsets[v]] == v);
}

struct CountIsolated {
    using Sums = double;
    GraphView graph;

    KRYLITH_HD void operator()(Index v, Sums& count) const { count += is_isolated(graph, v) ? 1 : 0; }
};

/// For each k, counts the rows that are longer than `shortest` times 2^k.
struct CountLongRows {
    static constexpr int lengths = 16;
    struct Sums {
        double longer[lengths];
    };
    GraphView graph;
    Index shortest;

    KRYLITH_HD void operator()(Index v, Sums& sums) const {
        for (int k = 0; k < lengths; ++k) sums.longer[k] += graph.degree(v) > shortest << k ? 1 : 0;
    }
};

/// Gives a row the weight one unless it is left out, and a sketch: the parity of its closed neighbourhood in each of 64
/// classes. Two sketches differ in no more bits than the neighbourhoods do in members.
struct SketchRows {
    GraphView graph;
    Index longest;
    LocalIndex* weights;
    std::uint64_t* sketches;

    KRYLITH_HD void operator()(Index v) const {
        const bool kept = graph.degree(v) <= longest && !is_isolated(graph, v);
        std::uint64_t sketch = bit_of(v);
        for (Index edge = graph.offsets[v]; kept && edge < graph.offsets[v + 1]; ++edge) {
            if (graph.neighbours[edge] != v) sketch ^= bit_of(graph.neighbours[edge]);
        }
        weights[v] = kept ? 1 : 0;
        sketches[v] = sketch;
    }

    KRYLITH_HD static std::uint64_t bit_of(Index v) { return std::uint64_t{1} << (scramble(v) >> 58U); }
};

/// Finds each row's first neighbour whose closed neighbourhood differs from its own by at most a quarter, or else the
/// row itself.
struct FindAlike {
    static constexpr int most_comparisons = 4;
    GraphView graph;
    const std::uint64_t* sketches;
    LocalIndex* alike;

    KRYLITH_HD void operator()(Index v) const {
        alike[v] = static_cast<LocalIndex>(v);
        if (graph.weights[v] == 0) return;
        const Index tolerance = graph.degree(v) / 4;
        // Unrelated sketches differ in about 32 bits.
        const Index most_bits = tolerance < 18 ? tolerance : 18;
        int comparisons = 0;
        for (Index edge = graph.offsets[v]; edge < graph.offsets[v + 1] && comparisons < most_comparisons; ++edge) {
            const LocalIndex u = graph.neighbours[edge];
            if (u >= v) return;
            if (count_bits(sketches[u] ^ sketches[v]) > most_bits || graph.weights[u] == 0) continue;
            ++comparisons;
            if (!differ_by_at_most(u, v, tolerance)) continue;
            alike[v] = u;
            return;
        }
    }

    [[nodiscard]] KRYLITH_HD bool differ_by_at_most(Index u, Index v, Index tolerance) const {
        Index i = graph.offsets[u];
        Index j = graph.offsets[v];
        const Index end_i = graph.offsets[u + 1];
        const Index end_j = graph.offsets[v + 1];
        while ((i < end_i || j < end_j) && tolerance >= 0) {
            const LocalIndex a = i < end_i ? graph.neighbours[i] : graph.count;
            const LocalIndex b = j < end_j ? graph.neighbours[j] : graph.count;
            const LocalIndex lower = a < b ? a : b;
            if (a != b && lower != u && lower != v) --tolerance;
            i += a == lower ? 1 : 0;
            j += b == lower ? 1 : 0;
        }
        return tolerance >= 0;
    }
};

/// A row joins only one that joins no other, or else a band would collapse into one vertex.
KRYLITH_HD Index leader_of_row(const LocalIndex* alike, Index v) { return alike[alike[v]] == alike[v] ? alike[v] : v; }

struct MarkLeadingRows {
    const LocalIndex* weights;
    const LocalIndex* alike;
    Index* leads;

    KRYLITH_HD void operator()(Index v) const { leads[v] = weights[v] > 0 && leader_of_row(alike, v) == v ? 1 : 0; }
};

struct NumberRows {
    GraphView graph;
    const LocalIndex* alike;
    const Index* numbers;  ///< of the leading rows; null if each row is to be a vertex
    LocalIndex* vertex_of_row;

    KRYLITH_HD void operator()(Index v) const {
        if (graph.weights[v] == 0) {
            vertex_of_row[v] = is_isolated(graph, v) ? isolated_row : hub_row;
        } else {
            vertex_of_row[v] = static_cast<LocalIndex>(numbers == nullptr ? v : numbers[leader_of_row(alike, v)]);
        }
    }
};

}  // namespace krylith::dissection
