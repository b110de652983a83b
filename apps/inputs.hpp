#pragma once

// The matrices and vectors that a command's operands and flags name. All is collective.

#include "comm/context.hpp"
#include "models/element_problems.hpp"
#include "solver_flags.hpp"

namespace krylith::app {

/// The matrix that an operand or a flag names.
io::StoredMatrix find_named_matrix(const Job& job, const std::string& name);
/// The same, which must be square.
io::StoredMatrix find_square_matrix(const Job& job, const std::string& operand);

/// `io::find_vectors`, with what the flags say of the files.
io::StoredMatrix find_named_vectors(const Job& job, const io::Location& location, const std::string& default_path,
                                    Index rows);

/// The same for those that a flag names, if it was given.
std::optional<io::StoredMatrix> find_optional_vectors(const Job& job, const std::string& flag,
                                                      const std::string& default_path, Index rows);

/// A second matrix, of which this rank is to have `count` rows.
template <class T>
CsrBlock<T> read_beside(const Job& job, const io::StoredMatrix& stored, Index count);

/// --rhs, or /b beside the matrix. Nothing for `--rhs ones`.
std::optional<io::StoredMatrix> find_right_hand_side(const Job& job, const io::StoredMatrix& matrix);

/// This rank's rows of what `find_right_hand_side` gave.
template <class T>
DenseBlock<T> read_right_hand_side(const Job& job, const std::optional<io::StoredMatrix>& stored, Index global_rows,
                                   Index first_row, Index rows);

/// This rank's rows of a model problem. One that does not fit beside so many vectors is refused before it is made.
CsrBlock<double> fitting_model_matrix(const Context& context, const std::string& kind, Index cells, Index vectors);
/// The same for one of finite elements.
ElementSystem fitting_element_system(const Context& context, const std::string& kind, Index cells);

/// The owners of this rank's rows, if --partition names a file.
std::optional<std::vector<int>> read_owners(const Job& job, Index global_rows, Index first_row, Index rows);

}  // namespace krylith::app
