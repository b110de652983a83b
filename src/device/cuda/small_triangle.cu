#include "device/cuda/lanes.cuh"
#include "device/cuda/queue.hpp"
#include "device/cuda/small_triangle.hpp"

namespace krylith::cuda {
namespace {

constexpr int slabs = small_triangle_rows / 32;
constexpr int warps = 8;
constexpr int warp_columns = 4;

/// A warp keeps a few columns of b in its registers, with a row of each slab in each lane. L passes through shared
/// memory, 32 columns at a time.
template <class T>
__global__ void __launch_bounds__(warps * 32) substitute_forward(MatrixView<T> l, MatrixView<T> b) {
    __shared__ T held[32][slabs * 32];
    const int lane = static_cast<int>(threadIdx.x % 32);
    const int warp = static_cast<int>(threadIdx.x / 32);
    const Index left = (Index{blockIdx.x} * warps + warp) * warp_columns;
    T x[slabs][warp_columns];
    const auto for_entries = [&](const auto& work) {
#pragma unroll
        for (int entry = 0; entry < slabs * warp_columns; ++entry) {
            const int i = entry % slabs * 32 + lane;
            const Index j = left + entry / slabs;
            work(x[entry % slabs][entry / slabs], i < b.rows && j < b.columns ? &b(i, j) : nullptr);
        }
    };
    for_entries([](T& value, const T* entry) { value = entry != nullptr ? *entry : T(0); });

#pragma unroll
    for (int slab = 0; slab < slabs; ++slab) {
        __syncthreads();
#pragma unroll
        for (int turn = 0; turn < 32 / warps; ++turn) {
            const int k = turn * warps + warp;
#pragma unroll
            for (int below = slab; below < slabs; ++below) {
                const int i = 32 * below + lane;
                held[k][i] = i > 32 * slab + k && i < b.rows ? l(i, 32 * slab + k) : T(0);
            }
        }
        __syncthreads();
#pragma unroll 4
        for (int k = 0; k < 32; ++k) {
#pragma unroll
            for (int j = 0; j < warp_columns; ++j) {
                const T solved = from_lane(x[slab][j], k);
#pragma unroll
                for (int below = slab; below < slabs; ++below) {
                    if (below > slab || lane > k) x[below][j] -= held[k][32 * below + lane] * solved;
                }
            }
        }
    }
    for_entries([](const T& value, T* entry) {
        if (entry != nullptr) *entry = value;
    });
}

}  // namespace

void solve_small_triangle(cudaStream_t stream, AnyMatrix l, AnyMatrix b) {
    const auto blocks = static_cast<unsigned>(ceil_divide<Index>(b.columns, warps * warp_columns));
    if (b.complex) {
        substitute_forward<<<blocks, warps * 32, 0, stream>>>(l.as<ComplexFloat>(), b.as<ComplexFloat>());
    } else {
        substitute_forward<<<blocks, warps * 32, 0, stream>>>(l.as<float>(), b.as<float>());
    }
    check(cudaGetLastError(), "launching a kernel");
}

}  // namespace krylith::cuda
