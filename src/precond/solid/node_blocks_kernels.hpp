#pragma once

#include <cstdint>

#include "linalg/distributed/emit_kernels.hpp"
#include "precond/solid/small_matrix.hpp"

namespace krylith::solid {

template <class T>
struct BlockView {
    CsrView<double> graph;
    const LocalIndex* rows;
    T* values;
    int size;

    KRYLITH_HD T& operator()(Index entry, int i, int j) const { return values[(entry * size + i) * size + j]; }
};

/// The first place from `first` on at which `is_before` fails.
template <class IsBefore>
KRYLITH_HD Index bisect(Index first, Index end, const IsBefore& is_before) {
    while (first < end) {
        const Index middle = first + (end - first) / 2;
        is_before(middle) ? first = middle + 1 : end = middle;
    }
    return first;
}

struct NumberNodes {
    int size;
    LocalIndex* nodes;
    KRYLITH_HD void operator()(Index column) const { nodes[column] = static_cast<LocalIndex>(column / size); }
};

/// Merges the rows of a node. Its loops have a fixed length and no branches, so that a GPU keeps the places in
/// registers and waits for the loads of all rows at once.
struct NodeRows {
    static constexpr LocalIndex none = INT32_MAX;
    const Index* offsets;
    const LocalIndex* columns;
    const LocalIndex* nodes;
    int size;

    KRYLITH_HD void operator()(Index node, Emit<double>& emit) const {
        Index next[widest];
        Index end[widest];
        for (int r = 0; r < widest; ++r) {
            next[r] = r < size ? offsets[node * size + r] : 0;
            end[r] = r < size ? offsets[node * size + r + 1] : 0;
        }
        // The node that is so many entries on in each row.
        const auto look = [&](int ahead, LocalIndex(&found)[widest]) {
            for (int r = 0; r < widest; ++r) found[r] = next[r] + ahead < end[r] ? columns[next[r] + ahead] : none;
            for (LocalIndex& each : found) each = each != none ? nodes[each] : none;
        };
        for (LocalIndex emitted = none;;) {
            LocalIndex heads[widest];
            LocalIndex lasts[widest];
            look(0, heads);
            look(size - 1, lasts);
            LocalIndex least = none;
            for (const LocalIndex each : heads) least = each < least ? each : least;
            if (least == none) return;
            if (least != emitted) emit(emitted = least, 1);
            // Most blocks are full.
            for (int r = 0; r < widest; ++r) next[r] += heads[r] != least ? 0 : lasts[r] == least ? size : 1;
        }
    }
};

/// Over rows.
struct NoteRows {
    const Index* offsets;
    LocalIndex* rows;

    KRYLITH_HD void operator()(Index row) const {
        for (Index k = offsets[row]; k < offsets[row + 1]; ++k) rows[k] = static_cast<LocalIndex>(row);
    }
};

/// Over the rows of all blocks.
template <class T>
struct GatherBlocks {
    CsrView<T> a;
    const LocalIndex* nodes;
    const LocalIndex* numbers;  ///< global, of the columns
    BlockView<T> blocks;

    KRYLITH_HD void operator()(Index element) const {
        const int size = blocks.size;
        const Index entry = element / size;
        const auto r = static_cast<int>(element - entry * size);
        const LocalIndex node = blocks.rows[entry];
        const LocalIndex other = blocks.graph.columns[entry];
        const Index* row = a.offsets + Index{node} * size + r;
        const Index* of_node = blocks.graph.offsets + node;
        const bool full = row[1] - row[0] == (of_node[1] - of_node[0]) * size;
        Index k = full ? row[0] + (entry - of_node[0]) * size
                       : bisect(row[0], row[1], [&](Index at) { return nodes[a.columns[at]] < other; });
        for (int c = 0; c < size; ++c) {
            const bool present =
                full || (k < row[1] && nodes[a.columns[k]] == other && numbers[a.columns[k]] % size == c);
            blocks(entry, r, c) = present ? a.values[k++] : T{0};
        }
    }
};

/// Over nodes. An unknown without a weight is left out.
template <class T>
struct InvertBlocks {
    CsrView<T> a;
    const T* weights;
    int size;
    Index* offsets;
    CsrView<T> inverse;

    KRYLITH_HD void operator()(Index node) const {
        const Index first = node * size;
        SmallMatrix<T> block{};
        for (int r = 0; r < size; ++r) {
            if (weights[first + r] == T{0}) continue;
            const Index end = a.offsets[first + r + 1];
            Index k = bisect(a.offsets[first + r], end, [&](Index at) { return a.columns[at] < first; });
            for (; k < end && a.columns[k] < first + size; ++k) {
                if (weights[a.columns[k]] != T{0}) block(r, static_cast<int>(a.columns[k] - first)) = a.values[k];
            }
        }
        // What is left of a pivot below this, single precision could not hold.
        block.invert(size, 1e-7);
        for (int r = 0; r < size; ++r) {
            offsets[first + r + 1] = (first + r + 1) * size;
            for (int c = 0; c < size; ++c) {
                inverse.columns[(first + r) * size + c] = static_cast<LocalIndex>(first + c);
                inverse.values[(first + r) * size + c] = block(r, c);
            }
        }
    }
};

}  // namespace krylith::solid
