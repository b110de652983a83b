#pragma once

#include "core/scalar.hpp"

namespace krylith::cuda {

/// Consecutive rows of a column, moved by one instruction.
template <class S, int Rows>
struct alignas(Rows * sizeof(S)) Packet {
    S rows[Rows];

    /// Rows from `end` on read as zeros. `Whole` promises that there are none.
    template <bool Whole>
    __device__ static Packet load(const S* column, Index first, Index end) {
        if constexpr (Whole) {
            return *reinterpret_cast<const Packet*>(column + first);
        } else {
            Packet packet;
#pragma unroll
            for (int r = 0; r < Rows; ++r) packet.rows[r] = first + r < end ? column[first + r] : S{0};
            return packet;
        }
    }

    template <bool Whole>
    __device__ void store(S* column, Index first, Index end) const {
        if constexpr (Whole) {
            *reinterpret_cast<Packet*>(column + first) = *this;
        } else {
#pragma unroll
            for (int r = 0; r < Rows; ++r) {
                if (first + r < end) column[first + r] = rows[r];
            }
        }
    }
};

}  // namespace krylith::cuda
