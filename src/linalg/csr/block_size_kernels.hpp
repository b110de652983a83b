#pragma once

#include "linalg/csr/nodes.hpp"

namespace krylith {

inline constexpr int largest_block_size = 6;

struct BlockAgreement {
    double agreement[largest_block_size + 1];  ///< matches count 1, and the rest -3
};

struct CsrColumns {
    const Index* offsets;
    const LocalIndex* columns;

    template <class Visit>
    KRYLITH_HD void each_column(Index row, const Visit& visit) const {
        for (Index k = offsets[row]; k < offsets[row + 1]; ++k) visit(columns[k]);
    }
};

/// Over a sample of rows: for each block size, whether the row touches the same nodes as the next of its node.
template <class Rows>
struct CompareWithNextRow {
    using Sums = BlockAgreement;
    Rows matrix;
    Index first_row;
    Index rows;

    KRYLITH_HD void operator()(Index sample, Sums& sums) const {
        const auto row = static_cast<Index>(scramble(sample) % (rows - 1));
        for (int size = 2; size <= largest_block_size; ++size) {
            const Nodes nodes{size, static_cast<int>(first_row % size), rows};
            if (nodes.of(row) != nodes.of(row + 1)) continue;
            sums.agreement[size] += signature(nodes, row) == signature(nodes, row + 1) ? 1 : -3;
        }
    }

    [[nodiscard]] KRYLITH_HD std::uint64_t signature(Nodes nodes, Index row) const {
        std::uint64_t hash = 0;
        Index previous = -1;
        matrix.each_column(row, [&](LocalIndex column) {
            if (column < rows && nodes.of(column) != previous) hash += scramble(previous = nodes.of(column));
        });
        return hash;
    }
};

}  // namespace krylith
