#include "device/cuda/launch_entries.cuh"
#include "device/cuda/split.hpp"

namespace krylith::cuda {
namespace {

constexpr int tile = 32;
constexpr int tile_warps = 8;

__device__ void round_into(float& high, float& low, float x) {
    high = __uint_as_float((__float_as_uint(x) + 0x1000U) & 0xffffe000U);
    low = x - high;
}

__device__ void round_into(ComplexFloat& high, ComplexFloat& low, ComplexFloat x) {
    round_into(high.re, low.re, x.re);
    round_into(high.im, low.im, x.im);
}

/// A block takes `tile` columns of the result, and passes them through shared memory so that both sides coalesce.
template <class T>
__global__ void __launch_bounds__(tile* tile_warps) split_tiles(MatrixView<T> from, Split job, Index length) {
    __shared__ T held[tile][tile + 1];
    const Index left = Index{blockIdx.x} * tile;
    for (Index top = Index{blockIdx.y} * tile; top < job.height; top += Index{gridDim.y} * tile) {
        for (unsigned y = threadIdx.y; y < tile; y += tile_warps) {
            const Index i = (job.transposed ? left : top) + threadIdx.x;
            const Index j = (job.transposed ? top : left) + y;
            const T value = i < from.rows && j < from.columns ? from(i, j) : T(0);
            (job.transposed ? held[threadIdx.x][y] : held[y][threadIdx.x]) = job.conjugated ? conjugate(value) : value;
        }
        __syncthreads();
        for (unsigned y = threadIdx.y; y < tile && left + y < length; y += tile_warps) {
            T high;
            T low;
            round_into(high, low, held[y][threadIdx.x]);
            T* first = static_cast<T*>(job.to) + (left + y) * 3 * job.height + top + threadIdx.x;
            for (int part = 0; part < 3; ++part) first[part * job.height] = part == job.low_part ? low : high;
        }
        __syncthreads();
    }
}

template <class T>
void launch_split(cudaStream_t stream, const Split& job) {
    const Index length = job.transposed ? job.from.rows : job.from.columns;
    const dim3 grid(static_cast<unsigned>(ceil_divide<Index>(length, tile)),
                    static_cast<unsigned>(std::min<Index>(job.height / tile, 16)));
    split_tiles<T><<<grid, dim3(tile, tile_warps), 0, stream>>>(job.from.as<T>(), job, length);
    check(cudaGetLastError(), "launching a kernel");
}

template <class T>
struct Scale {
    MatrixView<T> matrix;
    T factor;

    __device__ void operator()(Index i, Index j) const { matrix(i, j) = factor == T(0) ? T(0) : factor * matrix(i, j); }
};

}  // namespace

void split(cudaStream_t stream, const Split& job) {
    job.from.complex ? launch_split<ComplexFloat>(stream, job) : launch_split<float>(stream, job);
}

void scale(cudaStream_t stream, AnyMatrix matrix, ComplexDouble factor) {
    matrix.visit([&]<class T>(MatrixView<T> typed) {
        launch_entries(stream, typed.rows, typed.columns, Scale<T>{typed, from_parts<T>(factor.re, factor.im)});
    });
}

}  // namespace krylith::cuda
