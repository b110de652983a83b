#pragma once

// The matrices and vectors that a command's operands and flags name. All is collective.

#include "solver_flags.hpp"

namespace krylith::app {

/// The matrix that an operand or a flag names.
io::StoredMatrix find_named_matrix(const Job& job, const std::string& name);
/// The same, which must be square.
io::StoredMatrix find_square_matrix(const Job& job, const std::string& operand);

/// --rhs, or /b beside the matrix. Nothing for `--rhs ones`.
std::optional<io::StoredMatrix> find_right_hand_side(const Job& job, const io::StoredMatrix& matrix);

/// This rank's rows of what `find_right_hand_side` gave.
template <class T>
DenseBlock<T> read_right_hand_side(const Job& job, const std::optional<io::StoredMatrix>& stored, Index global_rows,
                                   Index first_row, Index rows);

/// The owners of this rank's rows, if --partition names a file.
std::optional<std::vector<int>> read_owners(const Job& job, Index global_rows, Index first_row, Index rows);

}  // namespace krylith::app
