#include <cuda_fp16.h>

#include "device/cuda/queue.hpp"
#include "device/cuda/split.hpp"

namespace krylith::cuda {
namespace {

constexpr int tile = 64;
constexpr int tile_threads = 256;
constexpr Index header_bytes = 256;

/// What precedes the pieces in half precision.
struct Scaling {
    float alpha;
    float beta;
    unsigned largest[2];  ///< the bits of the largest part in each factor

    /// Takes a factor's largest part to just below 2¹⁵. Parts down to 2⁻¹⁷ of it then keep all their 22 bits.
    [[nodiscard]] __device__ int exponent(int factor) const {
        return min(14 + 127 - static_cast<int>(largest[factor] >> 23U), 126);
    }
};

/// A factor as a real matrix whose depth runs down, the order that tensor cores read directly.
template <class T>
struct RealFactor {
    MatrixView<T> stored;
    bool transposed;  ///< whether the depth runs along the stored rows
    bool conjugated;
    bool left;
    Index length;
    void* pieces;

    __device__ float operator()(Index down, Index across) const {
        constexpr int halving = is_complex<T> ? 1 : 0;
        const Index k = down >> halving;
        const Index other = left ? across >> halving : across;
        const Index i = transposed ? other : k;
        const Index j = transposed ? k : other;
        if (i >= stored.rows || j >= stored.columns) return 0;
        const T value = conjugated ? conjugate(stored(i, j)) : stored(i, j);
        const Index odd_down = down & halving;
        if (odd_down == (left ? across & halving : 0)) return real(value);
        return left && odd_down != 0 ? -imaginary(value) : imaginary(value);
    }
};

/// Both factors share each launch, as the two layers of its grid.
template <class T>
struct Factors {
    RealFactor<T> a;
    RealFactor<T> b;
    Index depth;
    float alpha;
    float beta;
    Scaling* scaling;

    [[nodiscard]] __device__ RealFactor<T> own() const { return blockIdx.z == 0 ? a : b; }
};

/// Calls work(down, across, value) for this thread's entries of a tile, which it reads in the order of memory.
template <class T, class Work>
__device__ void read_tile(const RealFactor<T>& factor, Index top, Index left, const Work& work) {
    constexpr int rows_at_once = tile_threads / tile;
    const int fast = static_cast<int>(threadIdx.x) % tile;
#pragma unroll
    for (int turn = 0; turn < tile / rows_at_once; ++turn) {
        const int slow = turn * rows_at_once + static_cast<int>(threadIdx.x) / tile;
        const int down = factor.transposed ? slow : fast;
        const int across = factor.transposed ? fast : slow;
        work(down, across, factor(top + down, left + across));
    }
}

template <class T>
__global__ void __launch_bounds__(tile_threads) find_largest(Factors<T> factors) {
    const RealFactor<T> factor = factors.own();
    const Index left = Index{blockIdx.x} * tile;
    if (left >= factor.length) return;
    float largest = 0;
    for (Index top = Index{blockIdx.y} * tile; top < factors.depth; top += Index{gridDim.y} * tile) {
        read_tile(factor, top, left, [&](int, int, float value) { largest = fmaxf(largest, fabsf(value)); });
    }
    for (int lanes = 16; lanes > 0; lanes /= 2) largest = fmaxf(largest, __shfl_xor_sync(~0U, largest, lanes));
    unsigned* shared = factors.scaling->largest + blockIdx.z;
    if (threadIdx.x % 32 == 0 && __float_as_uint(largest) > __ldcg(shared)) atomicMax(shared, __float_as_uint(largest));
}

__device__ void round_into(float2& high, float2& low, float2 x) {
    const auto to_tf32 = [](float y) { return __uint_as_float((__float_as_uint(y) + 0x1000U) & 0xffffe000U); };
    high = {to_tf32(x.x), to_tf32(x.y)};
    low = {x.x - high.x, x.y - high.y};
}

__device__ void round_into(__half2& high, __half2& low, float2 x) {
    high = __float22half2_rn(x);
    low = __floats2half2_rn(x.x - __low2float(high), x.y - __high2float(high));
}

/// A block takes `tile` columns of the pieces, and passes them through shared memory so that both sides coalesce.
template <class T, class Pair>
__global__ void __launch_bounds__(tile_threads) split_tiles(Factors<T> factors) {
    __shared__ float held[tile][tile + 1];
    const RealFactor<T> factor = factors.own();
    const Index left = Index{blockIdx.x} * tile;
    if (left >= factor.length) return;
    float unit = 1;
    if constexpr (std::same_as<Pair, __half2>) {
        Scaling& scaling = *factors.scaling;
        unit = ldexpf(1, scaling.exponent(static_cast<int>(blockIdx.z)));
        if (blockIdx.x + blockIdx.y + blockIdx.z + threadIdx.x == 0) {
            scaling.alpha = ldexpf(factors.alpha, -scaling.exponent(0) - scaling.exponent(1));
            scaling.beta = factors.beta;
        }
    }
    const Index pairs = factors.depth / 2;
    const unsigned lane = threadIdx.x % 32;
    for (Index top = Index{blockIdx.y} * tile; top < factors.depth; top += Index{gridDim.y} * tile) {
        read_tile(factor, top, left, [&](int down, int across, float value) { held[across][down] = unit * value; });
        __syncthreads();
        for (unsigned across = threadIdx.x / 32; across < tile && left + across < factor.length;
             across += tile_threads / 32) {
            Pair high;
            Pair low;
            round_into(high, low, {held[across][2 * lane], held[across][2 * lane + 1]});
            Pair* first = static_cast<Pair*>(factor.pieces) + (left + across) * 3 * pairs + top / 2 + lane;
            first[0] = factor.left ? low : high;
            first[pairs] = factor.left ? high : low;
            first[2 * pairs] = high;
        }
        __syncthreads();
    }
}

template <class T>
void launch_split(cudaStream_t stream, const Product& given, const Product& pieces, Scaling* scaling) {
    const Factors<T> factors{
        {given.a.as<T>(), given.op_a == Op::none, given.op_a == Op::adjoint, true, pieces.a.columns, pieces.a.data},
        {given.b.as<T>(), given.op_b != Op::none, given.op_b == Op::adjoint, false, pieces.b.columns, pieces.b.data},
        pieces.depth() / 3,
        static_cast<float>(given.alpha.re),
        static_cast<float>(given.beta.re),
        scaling};
    const dim3 grid(static_cast<unsigned>(ceil_divide<Index>(std::max(factors.a.length, factors.b.length), tile)),
                    static_cast<unsigned>(std::min<Index>(factors.depth / tile, 8)), 2);
    if (given.arithmetic == Arithmetic::split_half) {
        check(cudaMemsetAsync(scaling, 0, sizeof(Scaling), stream), "clearing memory");
        find_largest<<<grid, tile_threads, 0, stream>>>(factors);
        split_tiles<T, __half2><<<grid, tile_threads, 0, stream>>>(factors);
    } else {
        split_tiles<T, float2><<<grid, tile_threads, 0, stream>>>(factors);
    }
    check(cudaGetLastError(), "launching a kernel");
}

}  // namespace

bool SplitProduct::suits(const Product& product) {
    const bool asked = product.arithmetic == Arithmetic::split_tf32 || product.arithmetic == Arithmetic::split_half;
    // Below about this many multiplications, plain single precision is done before the factors are split.
    constexpr Index least_work = Index{1} << 29U;
    return asked && product.c.rows * product.c.columns >= least_work / product.depth() && product.c.single &&
           product.alpha.im == 0 && product.beta.im == 0;
}

SplitProduct::SplitProduct(const Product& product)
    : product_(product),
      parts_(product.c.complex ? 2 : 1),
      depth_(ceil_divide<Index>(parts_ * product.depth(), tile) * tile) {}

Index SplitProduct::column_bytes() const {
    return 3 * depth_ * (product_.arithmetic == Arithmetic::split_half ? 2 : 4);
}

std::size_t SplitProduct::bytes() const {
    return header_bytes + (parts_ * product_.c.rows + product_.c.columns) * column_bytes();
}

Product SplitProduct::split(cudaStream_t stream, char* memory) const {
    const AnyMatrix& c = product_.c;
    const auto pieces_at = [&](Index first, Index length) {
        auto* data = reinterpret_cast<float*>(memory + header_bytes + first * column_bytes());
        return MatrixView<float>::packed(data, 3 * depth_, length);
    };
    Product pieces = product_;
    pieces.a = pieces_at(0, parts_ * c.rows);
    pieces.b = pieces_at(parts_ * c.rows, c.columns);
    pieces.c = MatrixView<float>{static_cast<float*>(c.data), parts_ * c.rows, c.columns, parts_ * c.stride};
    pieces.op_a = Op::transpose;
    pieces.op_b = Op::none;
    (c.complex ? launch_split<ComplexFloat> : launch_split<float>)(stream, product_, pieces,
                                                                   reinterpret_cast<Scaling*>(memory));
    return pieces;
}

}  // namespace krylith::cuda
