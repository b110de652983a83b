#pragma once

#include <string>

#include "io/output.hpp"
#include "io/stored_matrix.hpp"
#include "linalg/dense/distributed_matrix.hpp"

/// Files to and from block-cyclic matrices in host memory; `host` is a context on the CPU. All are collective.
namespace krylith::io {

/// Each rank reads its own blocks of a plain dataset. Anything else is read by rows and then redistributed.
template <Scalar T>
DistributedMatrix<T> read_block_cyclic(const Context& host, const StoredMatrix& matrix, const Layout& layout);

/// A copy with consecutive whole rows on each rank.
template <Scalar T>
DenseBlock<T> whole_rows(const Context& host, const DistributedView<T>& matrix);

/// Blocks interleave in the file. So the matrix goes there in bands, each redistributed into a slab of whole rows for
/// each rank, of about `slab_values`.
template <Scalar T>
void write_block_cyclic(const Context& host, OutputFile& file, const std::string& name,
                        const DistributedView<T>& matrix, Index slab_values = 1 << 21);

}  // namespace krylith::io
