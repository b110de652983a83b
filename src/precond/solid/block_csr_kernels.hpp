#pragma once

#include "precond/solid/node_blocks_kernels.hpp"

namespace krylith::solid {

/// The values lie as those of the single rows would in CSR.
template <class T>
struct BlockRows {
    CsrView<double> pattern;
    T* values;
    int height;
    int width;

    /// Row r of the block at that entry of the pattern.
    [[nodiscard]] KRYLITH_HD T* line(Index row, Index entry, int r) const {
        const Index first = pattern.offsets[row];
        return values + (first * (height - 1) + r * (pattern.offsets[row + 1] - first) + entry) * width;
    }
    /// From one row of a block to its next.
    [[nodiscard]] KRYLITH_HD Index stride(Index row) const {
        return (pattern.offsets[row + 1] - pattern.offsets[row]) * width;
    }
};

struct FindLongestRow {
    using Maxima = double;
    const Index* offsets;

    KRYLITH_HD void operator()(Index row, Maxima& longest) const {
        raise_to(longest, static_cast<double>(offsets[row + 1] - offsets[row]));
    }
};

/// Over rows and one more.
struct ScaleOffsets {
    const Index* offsets;
    int factor;
    Index* scaled;
    KRYLITH_HD void operator()(Index row) const { scaled[row] = offsets[row] * factor; }
};

/// Over the rows of all blocks.
template <class T>
struct ExpandPattern {
    BlockRows<T> blocks;
    const LocalIndex* rows;
    Index count;  ///< of rows of blocks
    Index* offsets;
    LocalIndex* columns;

    KRYLITH_HD void operator()(Index element) const {
        const int height = blocks.height;
        const Index outer = element / height;
        const auto r = static_cast<int>(element - outer * height);
        if (outer < count)
            offsets[element + 1] = blocks.line(outer, blocks.pattern.offsets[outer], r + 1) - blocks.values;
        if (outer >= blocks.pattern.offsets[count]) return;
        LocalIndex* line = columns + (blocks.line(rows[outer], outer, r) - blocks.values);
        for (int j = 0; j < blocks.width; ++j) line[j] = blocks.pattern.columns[outer] * blocks.width + j;
    }
};

/// Over the entries of a pattern: each one's place, counted from 1, as its value.
struct NumberEntries {
    double* values;
    KRYLITH_HD void operator()(Index entry) const { values[entry] = static_cast<double>(entry + 1); }
};

/// sums += left B, where `left(c)` gives the entries of a row, and B is the block of that row and
/// column, if there is one. The loops have a fixed length, so that a GPU keeps the sums in registers.
template <class T, class Left>
KRYLITH_HD void add_block_product(T (&sums)[widest], const Left& left, const BlockRows<T>& right, Index row,
                                  LocalIndex column) {
    const Index end = right.pattern.offsets[row + 1];
    Index entry = right.pattern.offsets[row];
    if (end - entry > 8) entry = bisect(entry, end, [&](Index at) { return right.pattern.columns[at] < column; });
    while (entry < end && right.pattern.columns[entry] < column) ++entry;
    if (entry == end || right.pattern.columns[entry] != column) return;
    const T* line = right.line(row, entry, 0);
    const Index stride = right.stride(row);
    for (int c = 0; c < right.height; ++c, line += stride) {
        const T factor = left(c);
        for (int j = 0; j < widest; ++j) {
            if (j < right.width) sums[j] += factor * line[j];
        }
    }
}

template <class T>
KRYLITH_HD void store_line(const T (&sums)[widest], int width, T* line) {
    for (int j = 0; j < widest; ++j) {
        if (j < width) line[j] = sums[j];
    }
}

/// Over the rows of the blocks of A P.
template <class T>
struct MultiplyByProlongator {
    BlockView<T> a;
    BlockRows<T> p;
    const LocalIndex* rows;
    BlockRows<T> product;

    KRYLITH_HD void operator()(Index element) const {
        const Index entry = element / a.size;
        const auto r = static_cast<int>(element - entry * a.size);
        const LocalIndex node = rows[entry];
        const LocalIndex column = product.pattern.columns[entry];
        T sums[widest] = {};
        for (Index k = a.graph.offsets[node], end = a.graph.offsets[node + 1]; k < end; ++k) {
            add_block_product(
                sums, [&](int c) { return a(k, r, c); }, p, a.graph.columns[k], column);
        }
        store_line(sums, p.width, product.line(node, entry, r));
    }
};

/// Over the rows of the blocks of R (A P).
template <class T>
struct MultiplyByRestriction {
    CsrView<double> transposed;  ///< P's pattern, with the values of NumberEntries
    BlockRows<T> p;
    bool conjugates;
    BlockRows<T> half;
    const LocalIndex* rows;
    BlockRows<T> product;

    KRYLITH_HD void operator()(Index element) const {
        const Index entry = element / p.width;
        const auto r = static_cast<int>(element - entry * p.width);
        const LocalIndex aggregate = rows[entry];
        const LocalIndex column = product.pattern.columns[entry];
        T sums[widest] = {};
        for (Index k = transposed.offsets[aggregate], end = transposed.offsets[aggregate + 1]; k < end; ++k) {
            const LocalIndex node = transposed.columns[k];
            const auto left = [&](int c) {
                const T value = p.line(node, static_cast<Index>(transposed.values[k]) - 1, c)[r];
                return conjugates ? conjugate(value) : value;
            };
            add_block_product(sums, left, half, node, column);
        }
        store_line(sums, p.width, product.line(aggregate, entry, r));
    }
};

/// Over the offsets of single rows, from those of the rows of blocks.
struct ExpandOffsets {
    const Index* of_blocks;
    int height;
    int width;
    Index* offsets;

    KRYLITH_HD void operator()(Index row) const {
        const Index* range = of_blocks + row / height;
        const Index within = row % height;
        offsets[row] = (range[0] * height + (within > 0 ? within * (range[1] - range[0]) : 0)) * width;
    }
};

}  // namespace krylith::solid
