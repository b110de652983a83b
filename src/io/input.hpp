#pragma once

#include <string>
#include <vector>

#include "comm/communicator.hpp"
#include "core/host_blocks.hpp"
#include "io/stored_matrix.hpp"

/// Files to each rank's own rows. Formats are recognised by content. Every function is collective, and on bad
/// input every rank throws the same InputError.
namespace krylith::io {

/// The matrices and vectors in a file that can be read.
std::vector<StoredMatrix> list_contents(const Communicator& ranks, const std::string& file, Hints hints = {});

/// Whether the file has an object at this path. A format of one matrix has no paths.
bool contains(const Communicator& ranks, const Location& location, Hints hints = {});

/// A bare file means /A, or else the only matrix in it. The file may be a pattern that matches blocks of rows.
/// A layout that contradicts an HDF5 file is refused. `must_be_square` only decides how an ambiguous table is read.
StoredMatrix find_matrix(const Communicator& ranks, const Location& location, Hints hints = {},
                         bool must_be_square = false);

/// Vectors of `expected_rows` entries, shaped (n), (n, k) or (1, n). A bare file means `default_path`, or else
/// the vector that is all it holds. So ask for a system's own right-hand side with the path "/b". A hint of columns
/// applies to a dataset (k, n) that does not say its order.
StoredMatrix find_vectors(const Communicator& ranks, const Location& location, const std::string& default_path,
                          Index expected_rows, Hints hints = {});

/// Rows are split so that each rank gets about as many entries. Real data may be read as complex, and a dense
/// matrix gives its nonzeros. For double and ComplexDouble.
template <class T>
CsrBlock<T> read_sparse(const Communicator& ranks, const StoredMatrix& matrix);

/// The rows that this rank names, of a dense or a sparse object. Ranks may ask for any rows. For all four scalars.
template <class T>
DenseBlock<T> read_rows(const Communicator& ranks, const StoredMatrix& matrix, Index first_row, Index rows);

}  // namespace krylith::io
