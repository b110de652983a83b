#include "partition/row_pattern.hpp"

#include "core/errors.hpp"

namespace krylith {

RowPartition holders_of(const Communicator& ranks, const RowPattern& pattern) {
    RowPartition holders = RowPartition::from_counts(ranks, pattern.rows());
    ranks.agree([&] {
        if (holders.global_rows() != pattern.global_rows) {
            refuse("the ranks hold {} rows, but the matrix has {}", holders.global_rows(), pattern.global_rows);
        }
        if (pattern.rows() > 0 && pattern.first_row != holders.first(ranks.rank())) {
            refuse("the rows of rank {} start at {}, but the ranks before it hold {}", ranks.rank(), pattern.first_row,
                   holders.first(ranks.rank()));
        }
        for (Index row = 0; row < pattern.rows(); ++row) {
            for (const Index column : pattern.row(row)) {
                if (column >= 0 && column < pattern.global_rows) continue;
                refuse("row {} has an entry in column {}, but a partition needs a square matrix and this has {} rows",
                       pattern.first_row + row, column, pattern.global_rows);
            }
        }
    });
    return holders;
}

}  // namespace krylith
