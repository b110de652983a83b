// A tall, thin block times a small matrix. cuBLAS reaches the memory's limit for one vector, but under
// half of it for a few, and cannot work in place.
#include "device/cuda/launch.cuh"
#include "device/cuda/packet.cuh"

namespace krylith::cuda {
namespace {

constexpr int most_outputs = 16;
constexpr int staged_columns = 64;  ///< of the block, whose weights are in shared memory at one time

template <class S>
constexpr int thread_rows = is_complex<S> ? 1 : 2;

/// A thread reads all columns of its rows before it writes any, so `out` may be part of `a`.
template <bool Whole, class S, int Width>
__device__ __forceinline__ void combine_rows(const Block<S>& a, const Wide<S>* weights, Index weight_stride,
                                             const Block<S>& out, Wide<S> (&staged)[staged_columns][Width]) {
    constexpr int batch = 8;
    using Rows = Packet<S, thread_rows<S>>;
    const Index first = (Index{blockIdx.x} * block_size + threadIdx.x) * thread_rows<S>;
    Wide<S> sums[Width][thread_rows<S>] = {};
    for (int done = 0; done < a.columns; done += batch) {
        Rows packets[batch] = {};
#pragma unroll
        for (int k = 0; k < batch; ++k) {
            if (done + k < a.columns) packets[k] = Rows::template load<Whole>(a.column(done + k), first, a.rows);
        }
        if (done % staged_columns == 0) {
            __syncthreads();
            for (int w = threadIdx.x; w < staged_columns * Width; w += block_size) {
                const int k = w % staged_columns;
                const int j = w / staged_columns;
                staged[k][j] = done + k < a.columns && j < out.columns ? weights[done + k + j * weight_stride] : 0;
            }
            __syncthreads();
        }
#pragma unroll
        for (int k = 0; k < batch; ++k) {
            if (done + k >= a.columns) break;
#pragma unroll
            for (int r = 0; r < thread_rows<S>; ++r) {
                const Wide<S> entry = widen(packets[k].rows[r]);
#pragma unroll
                for (int j = 0; j < Width; ++j) sums[j][r] += entry * staged[done % staged_columns + k][j];
            }
        }
    }
#pragma unroll
    for (int j = 0; j < Width; ++j) {
        Rows packet;
#pragma unroll
        for (int r = 0; r < thread_rows<S>; ++r) packet.rows[r] = static_cast<S>(sums[j][r]);
        if (j < out.columns) packet.template store<Whole>(out.column(j), first, out.rows);
    }
}

template <class S, int Width>
__global__ void __launch_bounds__(block_size, 2)
    combine(const int* skip, Block<S> a, const Wide<S>* weights, Index weight_stride, Block<S> out) {
    __shared__ __align__(16) Wide<S> staged[staged_columns][Width];
    if (skipped(skip)) return;
    if (blockIdx.x + 1 < gridDim.x) {
        combine_rows<true>(a, weights, weight_stride, out, staged);
    } else {
        combine_rows<false>(a, weights, weight_stride, out, staged);
    }
}

template <class S>
auto combine_for(int outputs) {
    if (outputs <= 6) return outputs <= 2 ? combine<S, 2> : combine<S, 6>;
    return outputs <= 10 ? combine<S, 10> : combine<S, most_outputs>;
}

template <class S>
struct SubtractColumns {
    Block<S> a;
    const Wide<S>* weights;
    S* w;

    __device__ void operator()(Index i) const {
        Wide<S> sum = widen(w[i]);
#pragma unroll 8
        for (int j = 0; j < a.columns; ++j) sum -= widen(a(i, j)) * weights[j];
        w[i] = static_cast<S>(sum);
    }
};

}  // namespace

template <class S>
void launch_combine_columns(Queue& queue, const int* skip, Block<S> a, const Wide<S>* weights, Block<S> out) {
    if (a.rows == 0) return;
    const bool in_place = out.column(out.columns) == a.column(a.columns);
    const auto grid = static_cast<unsigned>(ceil_divide<Index>(a.rows, block_size * thread_rows<S>));
    // The last columns go first, since in place they alone need the columns that they replace.
    for (int end = out.columns; end > 0; end -= most_outputs) {
        const int first = std::max(0, end - most_outputs);
        const Block<S> inputs = a.part(0, in_place ? a.columns - (out.columns - end) : a.columns);
        combine_for<S>(end - first)<<<grid, block_size, 0, queue.stream()>>>(
            skip, inputs, weights + Index{first} * a.columns, a.columns, out.part(first, end - first));
    }
    check(cudaGetLastError(), "launching a combination of columns");
}

template <class S>
void launch_subtract_columns(Queue& queue, const int* skip, Block<S> a, const Wide<S>* weights, S* w) {
    if (a.rows == 0) return;
    [[maybe_unused]] const S one = 1;
    [[maybe_unused]] const S minus_one = -1;
    // cuBLAS cannot sum single-precision data in double, and its gemv is slow on one column.
    if (is_single<S> || a.columns == 1) return launch(queue, skip, a.rows, SubtractColumns<S>{a, weights, w}, nullptr);
    if constexpr (std::is_same_v<S, ComplexDouble>) {
        const auto z = [](const S* p) { return reinterpret_cast<cuDoubleComplex*>(const_cast<S*>(p)); };
        check(cublasZgemv(queue.blas(), CUBLAS_OP_N, a.rows, a.columns, z(&minus_one), z(a.data), a.stride, z(weights),
                          1, z(&one), z(w), 1),
              "a projection");
    } else if constexpr (std::is_same_v<S, double>) {
        check(cublasDgemv(queue.blas(), CUBLAS_OP_N, a.rows, a.columns, &minus_one, a.data, a.stride, weights, 1, &one,
                          w, 1),
              "a projection");
    }
}

#define INSTANTIATE(S)                                                                       \
    template void launch_subtract_columns(Queue&, const int*, Block<S>, const Wide<S>*, S*); \
    template void launch_combine_columns(Queue&, const int*, Block<S>, const Wide<S>*, Block<S>);
KRYLITH_FOR_ALL_SCALARS(INSTANTIATE)

}  // namespace krylith::cuda
