#pragma once

// The entries of PETSc's matrices, whatever their format.

#include "calls.hpp"

namespace krylith::petsc {

/// This rank's rows, with global columns.
struct Rows {
    std::vector<std::int64_t> offsets;
    std::vector<std::int64_t> columns;
    std::vector<Scalar> values;

    [[nodiscard]] CsrRows<Scalar> view() const { return {offsets, columns, values}; }
};

/// Collective. False for a matrix that can only multiply, or that has such a part.
bool has_entries(Mat a);

/// Collective. For a matrix that has entries.
Rows rows_of(Mat a);

/// A nested matrix's sets of rows, one for each row of blocks.
std::vector<IS> row_sets_of(Mat nest);

/// Appends numbers that differ once PETSc has changed the matrix, or one that it is made of.
void append_state(Mat a, std::vector<std::int64_t>& state);

}  // namespace krylith::petsc
