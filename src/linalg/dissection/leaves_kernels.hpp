#pragma once

#include "linalg/dissection/leaves.hpp"

namespace krylith::dissection {

/// A vertex's neighbours as bits: first those in its leaf, then by a hash those in the separators around it.
struct alignas(16) LeafRow {
    static constexpr int inner_words = leaf_vertices / 64;
    static constexpr int outer_words = 4;
    static constexpr int words = inner_words + outer_words;
    std::uint64_t bits[words];

    [[nodiscard]] KRYLITH_HD int count() const {
        int sum = 0;
        for (const std::uint64_t word : bits) sum += count_bits(word);
        return sum;
    }

    /// Every word is named by a constant, so that a GPU keeps the row in registers.
    KRYLITH_HD void set(int bit, bool value) {
        for (int w = 0; w < words; ++w) {
            const std::uint64_t mask = w == bit / 64 ? std::uint64_t{1} << bit % 64 : 0;
            bits[w] = value ? bits[w] | mask : bits[w] & ~mask;
        }
    }
};

struct KeyByLeaf {
    const LocalIndex* node_of;
    const std::uint8_t* is_leaf;
    LocalIndex nodes;
    Index* keys;

    KRYLITH_HD void operator()(Index v) const {
        const bool in_leaf = node_of[v] >= 0 && is_leaf[node_of[v]] != 0;
        keys[v] = pair_key(in_leaf ? node_of[v] : nodes, static_cast<LocalIndex>(v));
    }
};

/// The vertices sorted by their leaves. Those of no leaf come last.
struct LeafMembers {
    const Index* keys;
    LocalIndex* places;  ///< of each vertex among the keys
    LocalIndex* firsts;  ///< for each node
    LocalIndex* ends;
    LocalIndex nodes;
};

struct PlaceByLeaf {
    LeafMembers members;
    LocalIndex vertices;

    KRYLITH_HD void operator()(Index i) const {
        const LocalIndex node = first_of(members.keys[i]);
        members.places[second_of(members.keys[i])] = static_cast<LocalIndex>(i);
        if (node == members.nodes) return;
        if (i == 0 || first_of(members.keys[i - 1]) != node) members.firsts[node] = static_cast<LocalIndex>(i);
        if (i + 1 == vertices || first_of(members.keys[i + 1]) != node)
            members.ends[node] = static_cast<LocalIndex>(i + 1);
    }
};

struct FillLeafRows {
    GraphView graph;
    LeafMembers members;
    LeafRow* rows;

    KRYLITH_HD void operator()(Index i) const {
        const LocalIndex node = first_of(members.keys[i]);
        if (node == members.nodes) return;
        const LocalIndex v = second_of(members.keys[i]);
        const LocalIndex first = members.firsts[node];
        const LocalIndex end = members.ends[node];
        LeafRow row{};
        row.set(static_cast<int>(i - first), true);
        for (Index edge = graph.offsets[v]; edge < graph.offsets[v + 1]; ++edge) {
            const LocalIndex place = members.places[graph.neighbours[edge]];
            const auto hash = static_cast<int>(scramble(place) % (std::uint64_t{64} * LeafRow::outer_words));
            row.set(place >= first && place < end ? place - first : leaf_vertices + hash, true);
        }
        rows[i] = row;
    }
};

/// Minimum degree on one leaf's elimination graph.
struct EliminateLeaves {
    static constexpr std::uint16_t eliminated = 0xffff;
    LeafMembers members;
    LeafRow* all_rows;
    std::uint8_t* ranks;

    KRYLITH_HD void operator()(Index node) const {
        const LocalIndex first = members.firsts[node];
        const int count = members.ends[node] - first;
        LeafRow* rows = all_rows + first;
        std::uint16_t degrees[leaf_vertices];
        for (int k = 0; k < count; ++k) degrees[k] = static_cast<std::uint16_t>(rows[k].count());
        for (int rank = 0; rank < count; ++rank) {
            int least = eliminated * leaf_vertices;
            for (int k = 0; k < count; ++k) {
                const int key = degrees[k] * leaf_vertices + k;
                least = key < least ? key : least;
            }
            const int pivot = least % leaf_vertices;
            ranks[second_of(members.keys[first + pivot])] = static_cast<std::uint8_t>(rank);
            degrees[pivot] = eliminated;
            const LeafRow clique = rows[pivot];
            for (int w = 0; w < LeafRow::inner_words; ++w) {
                for (std::uint64_t bits = clique.bits[w]; bits != 0; bits &= bits - 1) {
                    const int k = 64 * w + lowest_bit(bits);
                    if (degrees[k] == eliminated) continue;
                    LeafRow row = rows[k];
                    for (int j = 0; j < LeafRow::words; ++j) row.bits[j] |= clique.bits[j];
                    row.set(pivot, false);
                    rows[k] = row;
                    degrees[k] = static_cast<std::uint16_t>(row.count());
                }
            }
        }
    }
};

}  // namespace krylith::dissection
