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
std::vector<StoredMatrix> list_contents(const Communicator& ranks, const std::string& file,
                                        Orientation layout = Orientation::unknown);

/// Whether the file has an object at this path. A Matrix Market file has no paths.
bool contains(const Communicator& ranks, const Location& location);

/// A bare file means /A, or else the only matrix in it. The file may be a pattern that matches blocks of rows.
/// `layout` is for sparse HDF5 groups that do not say theirs.
StoredMatrix find_matrix(const Communicator& ranks, const Location& location,
                         Orientation layout = Orientation::unknown);

/// Vectors of `expected_rows` entries, shaped (n), (n, k) or (1, n). A bare file means `default_path`, or else
/// the vector that is all it holds. So ask for a system's own right-hand side with the path "/b".
StoredMatrix find_vectors(const Communicator& ranks, const Location& location, const std::string& default_path,
                          Index expected_rows);

/// Rows are split so that each rank gets about as many entries. Real data may be read as complex, and a dense
/// matrix gives its nonzeros. For double and ComplexDouble.
template <class T>
CsrBlock<T> read_sparse(const Communicator& ranks, const StoredMatrix& matrix);

/// The rows that this rank names, of a dense or a sparse object. Ranks may ask for any rows. For all four scalars.
template <class T>
DenseBlock<T> read_rows(const Communicator& ranks, const StoredMatrix& matrix, Index first_row, Index rows);

}  // namespace krylith::io
