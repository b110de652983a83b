#pragma once

// The sparse product inside a kernel that stays on the GPU. See device/cuda/resident_block.cuh.

#include "device/cuda/resident_block.cuh"
#include "linalg/sell/stored_rows.hpp"

namespace krylith::cuda {

/// A block's slices, of a matrix without ghosts or long rows. All threads of the block call its members together.
class ResidentMatrix {
public:
    /// The block must have room for the headers of its slices.
    __device__ ResidentMatrix(ResidentBlock& block, const StoredRows& stored, const double* values)
        : count_(ceil_divide(block.end_row() - block.first_row(), slice_rows)),
          column_count_(stored.column_count),
          slices_(block.take_room<Slice>(count_)),
          indices_(stored.indices),
          values_(values) {
        for (int s = threadIdx.x; s < count_; s += resident_threads)
            slices_[s] = stored.slice_of(block.first_row() + s * slice_rows);
        __syncthreads();
    }

    /// As Device::multiply, with an x that has been published. The sums over all blocks go to shared memory.
    template <class Finish>
    __device__ void multiply(ResidentBlock& block, KeptRows x, const Finish& finish, ResultOf<Finish>* result) const {
        ResultOf<Finish> sums{};
#pragma unroll 1
        for (int s = threadIdx.x / warp_size; s < count_; s += resident_warps) {
            const Slice& slice = slices_[s];
            const LocalIndex* indices = indices_ + slice.indices;
            const LocalIndex row = block.first_row() + s * slice_rows + lane();
            double sum = 0;
            if (slice.layout != SliceLayout::diagonals) {
                const ColumnCode code(slice);
                sum = row_sum(slice, x.home,
                              [&](int k) { return code.column(k, indices[code.word(k) + lane()], slice.leading); });
            } else if (slice.width <= Slice::leading_count) {
                sum = row_sum<true>(slice, x.home,
                                    [&](int k) { return column_on_diagonal(row, slice.leading[k], column_count_); });
            } else {
                sum = row_sum(slice, x.home, [&](int k) { return column_on_diagonal(row, indices[k], column_count_); });
            }
            if (row < block.end_row()) finish(row, sum, finish.fetch(row), sums);
        }
        block.sum(sums, result);
    }

private:
    __device__ static int lane() { return threadIdx.x % warp_size; }

    /// In batches, whose loads are under way together.
    template <bool OneBatch = false, class Column>
    __device__ __forceinline__ double row_sum(const Slice& slice, const double* x, const Column& column) const {
        constexpr int batch = Slice::leading_count;
        const int width = slice.width;
        const double* values = values_ + slice.values + lane();
        double sum = 0;
#pragma unroll 1
        for (int done = 0; done < (OneBatch ? 1 : width); done += batch) {
            double entries[batch];
            double factors[batch];
#pragma unroll
            for (int k = 0; k < batch; ++k) entries[k] = done + k < width ? __ldg(values + (done + k) * slice_rows) : 0;
#pragma unroll
            for (int k = 0; k < batch; ++k) factors[k] = done + k < width ? x[column(done + k)] : 0;
#pragma unroll
            for (int k = 0; k < batch; ++k) sum += entries[k] * factors[k];
        }
        return sum;
    }

    int count_;
    LocalIndex column_count_;
    Slice* slices_;
    const LocalIndex* indices_;
    const double* values_;
};

}  // namespace krylith::cuda
