#pragma once

#include <string>

#include "io/output.hpp"
#include "io/stored_matrix.hpp"
#include "linalg/dense/distributed_matrix.hpp"

/// Files to and from block-cyclic matrices in host memory; `host` is a context on the CPU. Both are collective.
namespace krylith::io {

/// Each rank reads its own blocks of a plain dataset. Anything else is read by rows and then redistributed.
template <Scalar T>
DistributedMatrix<T> read_block_cyclic(const Context& host, const StoredMatrix& matrix, const Layout& layout);

template <Scalar T>
void write_block_cyclic(const Context& host, OutputFile& file, const std::string& name,
                        const DistributedView<T>& matrix);

}  // namespace krylith::io
