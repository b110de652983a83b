#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "partition/row_pattern.hpp"
#include "support/environment.hpp"

namespace krylith::test {

/// The columns of each row of a whole matrix.
using WholePattern = std::vector<std::vector<Index>>;

/// This rank's rows of a whole pattern. With three ranks or more, rank 1 gets none.
struct PatternShare {
    explicit PatternShare(const WholePattern& whole) : global_rows(std::ssize(whole)) {
        const int idle = world().size() >= 3 ? 1 : 0;
        const RowPartition split = RowPartition::even(global_rows, world().size() - idle);
        const int place = world().rank() > 0 ? world().rank() - idle : 0;
        const Index count = idle == 1 && world().rank() == 1 ? 0 : split.count(place);
        first_row = world().sum_before(count);
        for (Index row = first_row; row < first_row + count; ++row) {
            columns.insert(columns.end(), whole[row].begin(), whole[row].end());
            offsets.push_back(std::ssize(columns));
        }
    }

    [[nodiscard]] RowPattern view() const { return {global_rows, first_row, offsets, columns}; }
    [[nodiscard]] Index rows() const { return std::ssize(offsets) - 1; }

    /// This rank's entries of a list that has one for each row.
    [[nodiscard]] std::vector<int> mine(const std::vector<int>& whole) const {
        return {whole.begin() + first_row, whole.begin() + first_row + rows()};
    }

    Index global_rows;
    Index first_row = 0;
    std::vector<Index> offsets{0};
    std::vector<Index> columns;
};

/// Numbers from 0 to `limit` - 1 that are the same on every rank.
inline std::vector<int> random_numbers(std::uint64_t seed, Index count, Index limit) {
    std::vector<int> numbers(count);
    for (Index i = 0; i < count; ++i) numbers[i] = static_cast<int>(scramble(scramble(seed) + i) % limit);
    return numbers;
}

inline std::vector<int> random_order(int count) {
    std::vector<int> order(count);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [](int i) { return scramble(i); });
    return order;
}

/// Nonsymmetric, with unsorted rows, repeats, empty rows and few diagonal entries.
inline WholePattern ragged_pattern(Index rows) {
    WholePattern pattern(rows);
    const std::vector<int> lengths = random_numbers(1, rows, 6);
    for (Index row = 0; row < rows; ++row) {
        for (const int column : random_numbers(row + 2, lengths[row], rows)) pattern[row].push_back(column);
        if (lengths[row] == 3) pattern[row].push_back(pattern[row].front());
    }
    return pattern;
}

/// The five-point stencil on a grid whose cells are numbered at random.
inline WholePattern shuffled_grid(int width, int height) {
    const std::vector<int> number = random_order(width * height);
    WholePattern pattern(number.size());
    for (int cell = 0; cell < width * height; ++cell) {
        auto& row = pattern[number[cell]];
        row.push_back(number[cell]);
        if (cell % width > 0) row.push_back(number[cell - 1]);
        if (cell % width < width - 1) row.push_back(number[cell + 1]);
        if (cell / width > 0) row.push_back(number[cell - width]);
        if (cell / width < height - 1) row.push_back(number[cell + width]);
    }
    return pattern;
}

}  // namespace krylith::test
