#pragma once

// Kernels that lay out a CSR matrix in the format of device/symmetric_blocks.hpp.

#include <algorithm>

#include "device/csr_view.hpp"
#include "device/symmetric_blocks.hpp"
#include "linalg/sell/asymmetry.hpp"
#include "linalg/sell/stored_rows.hpp"

namespace krylith::blocks {

/// A rank's own rows and columns, by nodes. Its first and last node may lack some.
struct NodeMatrix {
    CsrView<double> csr;
    LocalIndex rows;
    LocalIndex lacking;  ///< rows of the first node that the rank before holds

    [[nodiscard]] KRYLITH_HD LocalIndex first_row(Index node) const {
        return static_cast<LocalIndex>(node) * node_rows - lacking;
    }
    [[nodiscard]] KRYLITH_HD LocalIndex node_of(LocalIndex row) const { return (row + lacking) / node_rows; }
    [[nodiscard]] KRYLITH_HD bool has(LocalIndex row) const { return row >= 0 && row < rows; }
    [[nodiscard]] KRYLITH_HD Index begin(LocalIndex row) const { return has(row) ? csr.offsets[row] : 0; }
    [[nodiscard]] KRYLITH_HD Index end(LocalIndex row) const { return has(row) ? csr.offsets[row + 1] : 0; }

    /// Visits in order the nodes that any row of this one touches.
    template <class Visit>
    KRYLITH_HD void each_neighbour(Index node, const Visit& visit) const {
        Index next[node_rows];
        Index last[node_rows];
        for (int i = 0; i < node_rows; ++i) {
            next[i] = begin(first_row(node) + i);
            last[i] = end(first_row(node) + i);
        }
        for (LocalIndex passed = 0;;) {
            LocalIndex lowest = rows;
            for (int i = 0; i < node_rows; ++i) {
                while (next[i] < last[i] && csr.columns[next[i]] < passed) ++next[i];
                if (next[i] < last[i]) lowest = std::min(lowest, csr.columns[next[i]]);
            }
            if (lowest == rows) return;
            visit(node_of(lowest));
            passed = first_row(node_of(lowest) + 1);
        }
    }

    /// The entries of a row from `column` on, or zeros. Most rows have them as their block k.
    KRYLITH_HD void read(LocalIndex row, LocalIndex column, int k, double* entries) const {
        Index low = begin(row);
        const Index last = end(row);
        if (const Index guess = low + Index{k} * node_rows; guess < last && csr.columns[guess] == column) {
            low = guess;
        } else {
            for (Index high = last; low < high;) {
                const Index middle = (low + high) / 2;
                csr.columns[middle] < column ? low = middle + 1 : high = middle;
            }
        }
        for (int j = 0; j < node_rows; ++j)
            entries[j] = low < last && csr.columns[low] == column + j && has(column + j) ? csr.values[low++] : 0;
    }

    [[nodiscard]] KRYLITH_HD double diagonal(LocalIndex row) const {
        double entries[node_rows];
        read(row, row, 0, entries);
        return entries[0];
    }
};

/// Over nodes, to the end of the last group.
struct CountBlocks {
    using Maxima = double;  ///< the most links of a node
    NodeMatrix matrix;
    LocalIndex* links;
    Index* stored;

    KRYLITH_HD void operator()(Index node, Maxima& most) const {
        LocalIndex all = 0;
        Index upper = 0;
        matrix.each_neighbour(node, [&](LocalIndex other) {
            ++all;
            upper += other >= node ? 1 : 0;
        });
        links[node] = all;
        stored[node] = upper;
        raise_to(most, all);
    }
};

/// Over groups.
struct CountRounds {
    const LocalIndex* links;
    Index* rounds;

    KRYLITH_HD void operator()(Index group) const {
        LocalIndex most = 0;
        for (int node = 0; node < group_nodes; ++node) most = std::max(most, links[group * group_nodes + node]);
        rounds[group] = ceil_divide(most, LocalIndex{node_lanes});
    }
};

/// Over groups. They take the rows of the interior slices.
struct PlaceGroups {
    NodeMatrix matrix;
    StoredRows slices;
    const Index* rounds_before;
    NodeGroup* groups;

    KRYLITH_HD void operator()(Index g) const {
        NodeGroup group{static_cast<LocalIndex>(rounds_before[g]),
                        static_cast<LocalIndex>(rounds_before[g + 1] - rounds_before[g]),
                        matrix.first_row(g * group_nodes), 0};
        for (int i = 0; i < group_nodes * node_rows; ++i) {
            const LocalIndex row = group.first_row + i;
            if (matrix.has(row) && !slices.order.is_boundary(row / slice_rows) && slices.in_slice(row))
                group.rows |= 1U << i;
        }
        groups[g] = group;
    }
};

/// Where the links are, and the blocks that they name.
struct Layout {
    const NodeGroup* groups;
    const LocalIndex* link_counts;
    const Index* stored_before;
    BlockLink* links;

    [[nodiscard]] KRYLITH_HD Index place(Index node, int k) const {
        return Index{groups[node / group_nodes].first_round} * slice_rows + node % group_nodes * node_lanes +
               link_place(k);
    }
    [[nodiscard]] KRYLITH_HD int width(Index node) const { return groups[node / group_nodes].rounds * node_lanes; }
    /// Those below the diagonal come first.
    [[nodiscard]] KRYLITH_HD int first_upper(Index node) const {
        return link_counts[node] - static_cast<int>(stored_before[node + 1] - stored_before[node]);
    }
    [[nodiscard]] KRYLITH_HD LocalIndex own_block(Index node, int k) const {
        return static_cast<LocalIndex>(1 + stored_before[node] + k - first_upper(node));
    }
};

/// Over nodes, to the end of the last group. The links below the diagonal do not know their blocks yet.
struct WriteLinks {
    NodeMatrix matrix;
    Layout layout;

    KRYLITH_HD void operator()(Index node) const {
        int k = 0;
        matrix.each_neighbour(node, [&](LocalIndex other) {
            layout.links[layout.place(node, k)] = {matrix.first_row(other),
                                                   other >= node ? layout.own_block(node, k) : 0};
            ++k;
        });
        for (; k < layout.width(node); ++k) layout.links[layout.place(node, k)] = {matrix.first_row(node), 0};
    }
};

/// Over the lanes of all groups: stores the blocks on and above the diagonal, and the padding.
struct StoreUpper {
    NodeMatrix matrix;
    Layout layout;
    double* last_entries;
    MostOfBlock<double>* blocks;

    KRYLITH_HD void operator()(Index lane) const {
        const Index node = lane / node_lanes;
        if (lane == 0) blocks[0] = {};
        for (auto k = static_cast<int>(lane % node_lanes); k < layout.width(node); k += node_lanes) {
            if (k < layout.first_upper(node)) continue;
            const Index place = layout.place(node, k);
            const BlockLink link = layout.links[place];
            double entries[node_rows * node_rows] = {};
            if (link.block != 0) {
                for (int i = 0; i < node_rows; ++i)
                    matrix.read(matrix.first_row(node) + i, link.column, k, entries + i * node_rows);
                MostOfBlock<double> block;
                for (int e = 0; e < MostOfBlock<double>::size; ++e) block.entries[e] = entries[e];
                blocks[link.block] = block;
            }
            last_entries[place] = entries[MostOfBlock<double>::size];
        }
    }
};

/// Over the same lanes: finds the mirror image of each block below the diagonal, and how far it is from that.
struct LinkLower {
    using Maxima = double;
    NodeMatrix matrix;
    Layout layout;
    double* last_entries;
    const MostOfBlock<double>* blocks;

    KRYLITH_HD void operator()(Index lane, Maxima& asymmetry) const {
        const Index node = lane / node_lanes;
        const LocalIndex row = matrix.first_row(node);
        for (auto k = static_cast<int>(lane % node_lanes); k < layout.first_upper(node); k += node_lanes) {
            const Index place = layout.place(node, k);
            const LocalIndex column = layout.links[place].column;
            const LocalIndex block = layout.links[place].block = find_block(matrix.node_of(column), row);
            const MostOfBlock<double> mirror = blocks[block];
            double entries[node_rows * node_rows];
            for (int i = 0; i < node_rows; ++i) matrix.read(row + i, column, k, entries + i * node_rows);
            last_entries[place] = entries[MostOfBlock<double>::size];
            for (int e = 0; e < MostOfBlock<double>::size; ++e) {
                const int i = e / node_rows;
                const int j = e % node_rows;
                const double difference = std::fabs(entries[e] - mirror.entries[j * node_rows + i]);
                if (difference == 0) continue;
                raise_to(asymmetry,
                         relative_asymmetry(difference, matrix.diagonal(row + i), matrix.diagonal(column + j)));
            }
        }
    }

    /// Of a node, on or above the diagonal; the block of zeros if it has none there.
    [[nodiscard]] KRYLITH_HD LocalIndex find_block(Index node, LocalIndex column) const {
        for (int low = layout.first_upper(node), high = layout.link_counts[node]; low < high;) {
            const int middle = (low + high) / 2;
            const BlockLink link = layout.links[layout.place(node, middle)];
            if (link.column == column) return link.block;
            link.column < column ? low = middle + 1 : high = middle;
        }
        return 0;
    }
};

}  // namespace krylith::blocks
