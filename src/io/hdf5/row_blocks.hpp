#pragma once

#include <string>

#include "comm/communicator.hpp"
#include "core/host_blocks.hpp"
#include "io/stored_matrix.hpp"

/// A matrix and its vectors in one native file for each rank that wrote them. The location's file is a pattern such
/// as part_*.h5. All is collective; a rank holds a few numbers for each file, and opens only its share of them.
namespace krylith::io::row_blocks {

/// Refuses gaps, overlaps, and parts that do not fit together. `remedy` ends the message about a missing object.
StoredMatrix describe(const Communicator& ranks, const Location& location, Orientation layout,
                      const std::string& remedy = "");

template <class T>
CsrBlock<T> read_csr(const Communicator& ranks, const StoredMatrix& matrix);

/// Fills the rows of `block`.
template <class T>
void read_dense(const Communicator& ranks, const StoredMatrix& matrix, DenseBlock<T>& block);

}  // namespace krylith::io::row_blocks
