#pragma once

// The device format of a sparse matrix. Rows are grouped in slices of 32, stored column by column and
// padded with zeros. Where the rows of a slice lie on few diagonals, each diagonal's offset is stored
// once in place of 32 columns. Otherwise its columns take 16 bits if they lie on a few pages, and only the
// first of each run is stored if they come in runs, as those of small dense blocks do. A row that would
// cost its slice too much padding is stored on its own.

#include <cstdint>

#include "device/kernel.hpp"

namespace krylith {

inline constexpr int slice_rows = 32;
inline constexpr int most_diagonals = 128;

enum class SliceLayout : std::uint16_t {
    diagonals,      ///< `width` offsets from the row to the column
    columns,        ///< for each run of each row, a word with its first column less the slice's lowest
    paged_columns,  ///< two runs to a word: of each, the page of its first column and the place there
    long_row        ///< one row's `width` columns
};

struct alignas(16) Slice {
    static constexpr int leading_count = 8;
    static constexpr int page_bits = 13;  ///< the other three of 16 name one of the `leading`

    Index values;   ///< where its values start
    Index indices;  ///< where its offsets or columns start
    LocalIndex first_row;
    LocalIndex width;
    std::uint32_t lanes;  ///< bit i is set if row first_row + i is stored here
    SliceLayout layout;
    std::uint16_t run;  ///< the consecutive columns that share an index
    /// Of diagonals: a copy of the first offsets, which saves a GPU one memory latency. Of columns: the lowest, or
    /// where each page starts.
    LocalIndex leading[leading_count];

    [[nodiscard]] KRYLITH_HD bool holds(int lane) const { return ((lanes >> lane) & 1U) != 0; }
};

/// Decodes the columns of a slice that stores them.
struct ColumnCode {
    int run;
    int halves;      ///< 1 if a word holds two runs
    int place_bits;  ///< of a run's code; those above them are its page
    int reciprocal;  ///< of `run`, times 2^16

    KRYLITH_HD explicit ColumnCode(const Slice& slice)
        : run(slice.run),
          halves(slice.layout == SliceLayout::paged_columns ? 1 : 0),
          place_bits(halves == 1 ? Slice::page_bits : 31),
          reciprocal(run == 1 ? 1 << 16 : ceil_divide(1 << 16, run)) {}

    [[nodiscard]] KRYLITH_HD int run_of(int k) const { return k * reciprocal >> 16; }
    /// Where the word of a row's entry k lies, counted from that of its first.
    [[nodiscard]] KRYLITH_HD int word(int k) const { return (run_of(k) >> halves) * slice_rows; }
    [[nodiscard]] KRYLITH_HD std::uint32_t bits(int k, LocalIndex its_word) const {
        return static_cast<std::uint32_t>(its_word) >> 16 * (run_of(k) & halves) & ~0U >> 16 * halves;
    }
    /// `starts[page]` is the slice's `leading[page]`.
    template <class Starts>
    [[nodiscard]] KRYLITH_HD LocalIndex column(int k, LocalIndex its_word, const Starts& starts) const {
        const std::uint32_t code = bits(k, its_word);
        return starts[code >> place_bits] + static_cast<LocalIndex>(code & ~(~0U << place_bits)) +
               (k - run_of(k) * run);
    }
    /// The same where each page follows the one before.
    [[nodiscard]] KRYLITH_HD LocalIndex column_from(LocalIndex lowest, int k, LocalIndex its_word) const {
        return lowest + static_cast<LocalIndex>(bits(k, its_word)) + (k - run_of(k) * run);
    }
};

/// The column on a diagonal. One outside the matrix goes with a zero value, so any valid column will do.
KRYLITH_HD LocalIndex column_on_diagonal(LocalIndex row, LocalIndex offset, LocalIndex columns) {
    const std::uint32_t column = static_cast<std::uint32_t>(row) + static_cast<std::uint32_t>(offset);
    const auto last = static_cast<std::uint32_t>(columns - 1);
    return static_cast<LocalIndex>(column < last ? column : last);
}

/// Consecutive slices that all lie on the same diagonals, with each offset's negative among them. A value's place
/// there follows from its row, so a symmetric matrix can be multiplied from its upper half alone: a value below the
/// diagonal is read where its mirror image is stored, and is then still in the cache.
struct Band {
    LocalIndex first_row = 0;
    LocalIndex end_row = 0;
    Index values = 0;  ///< where its values start
    int width = 0;
    LocalIndex offsets[most_diagonals] = {};
};

}  // namespace krylith
