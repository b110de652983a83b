#pragma once

#include <cstdint>
#include <string_view>

#include "comm/communicator.hpp"
#include "core/host_blocks.hpp"
#include "linalg/dense/distributed_matrix.hpp"

/// Checksums against accidents. That of a matrix is a sum over its nonzero entries, so it depends neither on which
/// rank holds them nor on their order. Checkpoints store them, so their values must never change.
namespace krylith::io {

using Digest = std::uint64_t;

Digest digest(std::string_view text);

/// All three are collective, and read host memory.
template <class T>
Digest digest(const Communicator& ranks, const CsrBlock<T>& block);
template <class T>
Digest digest(const Communicator& ranks, const DenseBlock<T>& block);
template <class T>
Digest digest(const Communicator& ranks, const DistributedView<T>& matrix);

}  // namespace krylith::io
