#pragma once

#include <vector>

#include "io/input.hpp"
#include "support/scratch.hpp"

namespace krylith::test {

/// Collective. The whole of a small matrix on every rank, row by row, with repeated entries summed.
template <class T>
std::vector<T> whole(const CsrBlock<T>& block) {
    EXPECT_EQ(block.first_row, world().sum_before(block.rows()));
    EXPECT_EQ(block.global_rows, world().sum(block.rows()));
    std::vector<T> values(block.global_rows * block.global_columns, T(0));
    for (Index row = 0; row < block.rows(); ++row) {
        for (Index k = block.offsets[row]; k < block.offsets[row + 1]; ++k) {
            values.at((block.first_row + row) * block.global_columns + block.columns[k]) += block.values[k];
        }
    }
    world().sum_each(std::span(reinterpret_cast<double*>(values.data()), values.size() * (is_complex<T> ? 2 : 1)));
    return values;
}

/// Collective. Reads "FILE" or "FILE:/PATH" as a sparse matrix.
template <class T = double>
CsrBlock<T> load(const std::string& name) {
    return io::read_sparse<T>(world(), io::find_matrix(world(), io::Location::parse(name)));
}

/// Collective. All rows of a stored object on every rank, column by column.
template <class T = double>
std::vector<T> all_rows(const io::StoredMatrix& matrix) {
    const DenseBlock<T> block = io::read_rows<T>(world(), matrix, 0, matrix.rows);
    return {block.values.begin(), block.values.end()};
}

}  // namespace krylith::test
