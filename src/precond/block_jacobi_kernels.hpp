#pragma once

#include "linalg/sell/stored_rows.hpp"

namespace krylith::block_jacobi {

/// A rank's rows by mesh nodes. Its first and last node may lack some, and are then blocks of their own.
struct Blocks {
    int size;
    int lacking;  ///< rows of the first node that the rank before holds
    Index rows;

    [[nodiscard]] Index count() const { return ceil_divide<Index>(rows + lacking, size); }
    [[nodiscard]] KRYLITH_HD Index of(Index row) const { return (row + lacking) / size; }
    [[nodiscard]] KRYLITH_HD Index first(Index block) const { return block > 0 ? block * size - lacking : 0; }
    [[nodiscard]] KRYLITH_HD int width(Index block) const {
        return static_cast<int>((first(block + 1) < rows ? first(block + 1) : rows) - first(block));
    }
};

/// Over blocks: Gauss-Jordan elimination in place. Each row of the inverse has `blocks.size` places. An unknown whose
/// pivot vanishes is left out of its block, and takes the largest entry of its row for its diagonal.
template <class T>
struct InvertBlocks {
    Blocks blocks;
    StoredRows stored;
    const T* values;
    T* inverse;

    /// Adds a row's entries in the block to `to`, unless that is null, and gives the largest of all its entries.
    KRYLITH_HD double read(Index row, Index first, int width, T* to) const {
        const StoredRow entries = stored.entries(row);
        double largest = 0;
        for (Index k = 0; k < entries.width; ++k) {
            const Index j = entries.column(k) - first;
            if (to != nullptr && j >= 0 && j < width) to[j] += values[entries.position(k)];
            raise_to(largest, magnitude(values[entries.position(k)]));
        }
        return largest;
    }

    KRYLITH_HD void operator()(Index block) const {
        const Index first = blocks.first(block);
        const int n = blocks.width(block);
        const auto at = [&](int i, int j) -> T& { return inverse[(first + i) * blocks.size + j]; };
        for (int i = 0; i < n; ++i) read(first + i, first, n, &at(i, 0));
        for (int k = 0; k < n; ++k) {
            if (const double largest = read(first + k, first, n, nullptr); !(magnitude(at(k, k)) > 1e-12 * largest)) {
                for (int j = 0; j < n; ++j) at(k, j) = at(j, k) = 0;
                at(k, k) = largest > 0 ? largest : 1;
            }
            const T reciprocal = T{1} / at(k, k);
            at(k, k) = 1;
            for (int j = 0; j < n; ++j) at(k, j) = at(k, j) * reciprocal;
            for (int i = 0; i < n; ++i) {
                if (i == k) continue;
                const T factor = at(i, k);
                at(i, k) = 0;
                for (int j = 0; j < n; ++j) at(i, j) -= factor * at(k, j);
            }
        }
    }
};

template <class S>
struct ApplyBlocks {
    Blocks blocks;
    const S* inverse;
    const S* x;
    S* y;

    KRYLITH_HD void operator()(Index row) const {
        const Index first = blocks.first(blocks.of(row));
        const int n = blocks.width(blocks.of(row));
        Wide<S> sum = 0;
        for (int j = 0; j < n; ++j) sum += widen(inverse[row * blocks.size + j]) * widen(x[first + j]);
        y[row] = static_cast<S>(sum);
    }
};

}  // namespace krylith::block_jacobi
