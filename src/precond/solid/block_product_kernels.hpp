#pragma once

// Products of sparse matrices of blocks, whose pattern is known. A thread sums one tile of one block, in the order of
// the left factor's row. Its neighbours then read the same block on the left, and consecutive values on the right.

#include "device/bits.hpp"
#include "device/prefetch.hpp"
#include "device/row_walks.hpp"
#include "precond/solid/block_csr_kernels.hpp"
#include "precond/solid/block_tile.hpp"

namespace krylith::solid {

/// The row of the right factor that an entry of the left one multiplies.
struct alignas(16) RightRow {
    /// A longer row of the product has no marks, and its threads search.
    static constexpr int most_marks = 64;
    std::uint64_t marks;  ///< the blocks of the product's row that it adds to
    std::uint64_t first : 48;
    std::uint64_t length : 16;
};

/// Over the entries of the left factor.
struct MarkRightRows {
    const LocalIndex* left_rows;
    const LocalIndex* left_columns;
    CsrView<double> right;
    CsrView<double> product;
    RightRow* made;

    KRYLITH_HD void operator()(Index entry) const {
        const Index* of_right = right.offsets + left_columns[entry];
        const Index* of_product = product.offsets + left_rows[entry];
        const Index first = of_right[0];
        const Index end = of_right[1];
        const LocalIndex* columns = product.columns + of_product[0];
        const Index places = of_product[1] - of_product[0];
        std::uint64_t marks = 0;
        for (Index k = first, place = 0; k < end && places <= RightRow::most_marks; ++k) {
            for (const LocalIndex wanted = right.columns[k]; place < places && columns[place] != wanted;) ++place;
            marks |= place < places ? std::uint64_t{1} << place : 0;
        }
        made[entry] = {marks, static_cast<std::uint64_t>(first), static_cast<std::uint64_t>(end - first)};
    }
};

/// Over the tiles of the product's blocks. The right factor's have that Shape. A `Square` left factor lies as in a
/// BlockView, and any other as BlockRows of the transposed Shape.
template <class T, class Shape, bool Square>
struct MultiplyBlocks {
    static constexpr int most_rows = Square ? Shape::most_size : Shape::most_width;
    /// A tall left block takes so many loads that whole blocks pay, if their sums fit the registers.
    static constexpr int columns = most_rows > Shape::most_size && !is_complex<T> ? most_rows : Shape::columns;

    const Index* left_offsets;
    const T* left;
    const RightRow* right_rows;
    BlockRows<T> right;
    const LocalIndex* rows;
    BlockRows<T> product;

    KRYLITH_HD void operator()(Index element) const {
        const int tiles = width() / columns;
        const Index entry = element / tiles;
        const auto j = static_cast<int>(element - entry * tiles) * columns;
        const LocalIndex row = rows[entry];
        const Index first = product.pattern.offsets[row];
        const Index length = product.pattern.offsets[row + 1] - first;
        prefetch_left(row, element - first * tiles, length * tiles);
        if (length <= RightRow::most_marks) {
            const std::uint64_t own = std::uint64_t{1} << (entry - first);
            return add_up(row, entry, j, [&](const RightRow& other) {
                return (other.marks & own) != 0 ? count_bits(other.marks & (own - 1)) : -1;
            });
        }
        const LocalIndex column = product.pattern.columns[entry];
        add_up(row, entry, j, [&](const RightRow& other) {
            const LocalIndex* its_columns = right.pattern.columns + other.first;
            const Index place = bisect(0, other.length, [&](Index at) { return its_columns[at] < column; });
            return place < other.length && its_columns[place] == column ? static_cast<int>(place) : -1;
        });
    }

    [[nodiscard]] KRYLITH_HD int size() const { return Shape::size(right.height); }
    [[nodiscard]] KRYLITH_HD int width() const { return Shape::width(right.width); }
    [[nodiscard]] KRYLITH_HD int height() const { return Square ? size() : width(); }

    /// The threads of a row would otherwise all wait for memory at each of its blocks.
    KRYLITH_HD void prefetch_left(LocalIndex row, Index thread, Index threads) const {
        constexpr int step = 64 / sizeof(T);
        const int block = height() * size();
        const Index end = left_offsets[row + 1] * block;
        for (Index k = left_offsets[row] * block + thread * step; k < end; k += threads * step) prefetch(left + k);
    }

    /// `find` gives the place in a right row of the block that adds to this one, or -1.
    template <class Find>
    KRYLITH_HD void add_up(LocalIndex row, Index entry, int j, const Find& find) const {
        struct RightTile {
            const T* values;
            int stride;
        };
        const Index first = left_offsets[row];
        const auto length = static_cast<int>(left_offsets[row + 1] - first);
        const T* blocks = left + first * height() * size();
        const int step = Square ? size() * size() : size();
        const int stride = Square ? size() : length * size();
        BlockTile<T, Shape, most_rows, columns> tile;
        in_two_stages(
            0, length, 1, [&](int k) { return right_rows[first + k]; },
            [&](const RightRow& other) {
                const int place = find(other);
                const Index start = (static_cast<Index>(other.first) * size() + place) * width() + j;
                const RightTile found{place < 0 ? nullptr : right.values + start,
                                      static_cast<int>(other.length) * width()};
                // A row of P is in the cache from the last nodes, but one of A P is mostly not.
                for (int c = 0; c < Shape::most_size && !Square; ++c) {
                    if (place >= 0 && c < size()) prefetch(found.values + c * found.stride);
                }
                return found;
            },
            [&](int k, const RightTile& other) {
                if (other.values != nullptr)
                    tile.add_product(blocks + k * step, stride, other.values, other.stride, height(), size());
            });
        for (int r = 0; r < most_rows; ++r) {
            if (r >= height()) continue;
            T* line = product.line(row, entry, r) + j;
            for (int c = 0; c < columns; ++c) line[c] = tile.sums[r][c];
        }
    }
};

}  // namespace krylith::solid
