#pragma once

#include "comm/communicator.hpp"
#include "io/stored_matrix.hpp"

namespace krylith::io {

/// The most bytes that one byte of a deflate stream can stand for, which bounds what a compressed file may promise.
inline constexpr Index best_deflate_ratio = 1032;

/// What a compressed file of `bytes` may unpack to. Arrays of equal values come close to deflate's best ratio. Text
/// that states no count of its entries has only its size to show that it is no matrix, and a tar must be inflated to be
/// listed.
inline Index most_unpacked_bytes(Index bytes) { return (Index{1} << 28) + best_deflate_ratio * bytes; }
inline Index most_unpacked_text(Index bytes) { return (Index{1} << 28) + 100 * bytes; }

/// Of HDF5's groups, and of MATLAB's cells and structs. Their libraries follow them by recursion.
inline constexpr Index deepest_nesting = 64;
/// Of virtual datasets whose sources are virtual.
inline constexpr Index deepest_virtual_nesting = 16;

/// Fails if this rank's part of `matrix` is larger than all the memory that it may use. Linux grants such a
/// request, and kills the process once it uses it.
void require_memory(double bytes, const StoredMatrix& matrix);

/// Collective. Refuses a matrix with more rows than the ranks can number or hold.
void require_room_for_rows(const Communicator& ranks, const StoredMatrix& matrix);

}  // namespace krylith::io
