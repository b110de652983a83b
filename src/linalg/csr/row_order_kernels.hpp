#pragma once

#include <algorithm>

#include "device/csr_view.hpp"
#include "device/row_sort.hpp"
#include "device/sell.hpp"
#include "linalg/csr/node_graph.hpp"

namespace krylith::ordering {

/// Over a sample of nodes.
struct JudgeOrder {
    struct Sums {
        double entries;
        double strangers;  ///< entries whose part of the vector the node before does not bring into the cache
        double length;     ///< of the sampled rows, ghosts included
        double padded;     ///< of the longest row in the slice of each
    };
    NodeGraph graph;

    KRYLITH_HD void operator()(Index sample, Sums& sums) const {
        const auto node = static_cast<Index>(1 + scramble(sample) % (graph.count - slice_rows));
        const LocalIndex line = 16 * graph.block_size;
        Index earlier = graph.begin(node - 1);
        const Index last = graph.end(node - 1);
        for (Index k = graph.begin(node); k < graph.end(node); ++k) {
            const LocalIndex column = graph.columns[k];
            if (graph.node_of(column) < 0) continue;
            while (earlier < last && graph.columns[earlier] < column - line) ++earlier;
            sums.entries += 1;
            sums.strangers += earlier < last && graph.columns[earlier] - line <= column ? 0 : 1;
        }
        Index longest = 0;
        for (Index other = node; other < node + ceil_divide(slice_rows, graph.block_size); ++other) {
            longest = std::max(longest, graph.end(other) - graph.begin(other));
        }
        sums.length += static_cast<double>(graph.end(node) - graph.begin(node));
        sums.padded += static_cast<double>(longest);
    }
};

/// Over rows.
struct LongestRow {
    using Maxima = double;
    const Index* offsets;
    KRYLITH_HD void operator()(Index row, Maxima& longest) const {
        raise_to(longest, static_cast<double>(offsets[row + 1] - offsets[row]));
    }
};

/// Over places in an order, which is null for the natural one. Sorts each window of them by the length of the rows.
struct KeyByLength {
    static constexpr Index window = 256;
    NodeGraph graph;
    const LocalIndex* nodes;
    Index* keys;

    KRYLITH_HD void operator()(Index i) const {
        const Index node = nodes != nullptr ? nodes[i] : i;
        keys[i] = i / window << 32U | (graph.end(node) - graph.begin(node)) * window | i % window;
    }
};

/// Over rows. From the order of the nodes, and the sorted keys of KeyByLength if there are any.
struct OrderRows {
    NodeGraph graph;
    const LocalIndex* nodes;
    const Index* keys;
    LocalIndex* rows;
    LocalIndex* places;

    KRYLITH_HD void operator()(Index place) const {
        Index row = place;
        if (const Index slot = graph.node_of(static_cast<LocalIndex>(place)); slot >= 0) {
            constexpr Index window = KeyByLength::window;
            const Index unsorted = keys != nullptr ? slot / window * window + keys[slot] % window : slot;
            row += ((nodes != nullptr ? nodes[unsorted] : unsorted) - slot) * graph.block_size;
        }
        rows[place] = static_cast<LocalIndex>(row);
        places[row] = static_cast<LocalIndex>(place);
    }
};

/// Over the rows of the permuted matrix.
struct PermuteLengths {
    const Index* offsets;
    const LocalIndex* rows;
    Index* lengths;
    KRYLITH_HD void operator()(Index i) const { lengths[i] = offsets[rows[i] + 1] - offsets[rows[i]]; }
};

/// Over the lanes of the permuted rows.
template <class T>
struct PermuteRows {
    RowLanes lanes;
    CsrView<T> source;
    const LocalIndex* rows;
    const LocalIndex* places;
    CsrView<T> permuted;

    KRYLITH_HD void operator()(Index element) const {
        const Index place = lanes.row(element);
        const Index first = permuted.offsets[place];
        const Index from = source.offsets[rows[place]];
        const RowSort sort(lanes, element, static_cast<int>(permuted.offsets[place + 1] - first));
        sort([&](int k) { return source.columns[from + k]; }, [&](LocalIndex column) { return places[column]; },
             [&](int k, LocalIndex) { return source.values[from + k]; },
             [&](int rank, LocalIndex column, T value) {
                 permuted.columns[first + rank] = column;
                 permuted.values[first + rank] = value;
             });
    }
};

}  // namespace krylith::ordering
