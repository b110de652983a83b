// A group has as many lanes as most right rows have entries. Its table is in shared memory if those of a block fit
// there, and otherwise in a workspace.
#include "device/cuda/launch.cuh"
#include "linalg/sell/numeric_product_kernels.hpp"

namespace krylith::numeric {
namespace {

using cuda::warp_size;
using cuda::whole_warp;

constexpr int threads = 128;

template <class T>
struct WarpLanes {
    static constexpr int ahead = 4;
    int lane;
    int count;
    unsigned own;    ///< the group's lanes in its warp
    unsigned lower;  ///< those of them before this one
    RightRow<T>* found;

    __device__ explicit WarpLanes(int lanes) : lane(threadIdx.x & (lanes - 1)), count(lanes) {
        __shared__ RightRow<T> of_block[threads];
        found = of_block + (threadIdx.x - lane);
        const int in_warp = threadIdx.x % warp_size;
        own = whole_warp >> (warp_size - count) << (in_warp - lane);
        lower = own & ((1U << in_warp) - 1);
    }

    __device__ static bool any(bool yes) { return __any_sync(whole_warp, yes); }
    __device__ static void meet() { __syncwarp(); }
    __device__ Tally tally(bool yes) const {
        const unsigned all = __ballot_sync(whole_warp, yes);
        return {__popc(all & lower), __popc(all & own)};
    }

    /// The first entries of all the rows are under way at once.
    __device__ LocalIndex add(const Table<T>& table, CsrView<T> right, const RightRow<T>* rows) const {
        LocalIndex columns[ahead];
        T terms[ahead];
        int lengths[ahead];
#pragma unroll
        for (int u = 0; u < ahead; ++u) {
            const RightRow<T> next = rows[u];
            const std::uint32_t place = next.start + lane;
            lengths[u] = next.length;
            columns[u] = lane < next.length ? right.columns[place] : vacant;
            terms[u] = next.factor * (lane < next.length ? right.values[place] : T{0});
        }
        LocalIndex least = 0;
        const auto add_term = [&](LocalIndex column, T term) {
            if (column < 0) return;
            LocalIndex held = 0;
            table.add(column, term, held,
                      [](LocalIndex* slot, LocalIndex own_column) { return atomicCAS(slot, vacant, own_column); });
            least = min(least, held);
        };
#pragma unroll
        for (int u = 0; u < ahead; ++u) {
            add_term(columns[u], terms[u]);
            for (int k = lane + count; k < lengths[u] && least != wall; k += count) {
                const std::uint32_t place = rows[u].start + k;
                add_term(right.columns[place], rows[u].factor * right.values[place]);
            }
            meet();
        }
        return least;
    }
};

/// A block takes consecutive rows, which share the sectors of a slice, and blocks start in their order, so that right
/// rows are still in the cache when they are needed again. Its warps mostly wait, so many have to be resident.
template <class T, class Into>
__global__ void __launch_bounds__(threads, is_complex<T> ? 7 : 9)
    in_shared_memory(const __grid_constant__ Rows<T, Into> rows, int shift, int slots) {
    extern __shared__ double2 tables[];
    const int groups = threads >> shift;
    const int group = threadIdx.x >> shift;
    T* sums = reinterpret_cast<T*>(tables);
    auto* columns = reinterpret_cast<LocalIndex*>(sums + groups * slots);
    rows(WarpLanes<T>(1 << shift), {columns + group * slots, sums + group * slots, slots},
         Index{blockIdx.x} * groups + group);
}

template <class T, class Into>
__global__ void __launch_bounds__(threads) in_workspace(const __grid_constant__ Rows<T, Into> rows, Table<T> all) {
    const Index warp = (Index{blockIdx.x} * threads + threadIdx.x) / warp_size;
    const Table<T> table{all.columns + warp * all.slots, all.sums + warp * all.slots, all.slots};
    for (Index i = warp; i < rows.count; i += Index{gridDim.x} * threads / warp_size)
        rows(WarpLanes<T>(warp_size), table, i);
}

}  // namespace

template <class T, class Into>
void run_on_gpu(Device& device, const Rows<T, Into>& rows, int slots, double right_row_length) {
    constexpr Index comfortable_bytes = 20 << 10;  // for a block, so that many are resident
    constexpr Index most_bytes = (48 << 10) - threads * sizeof(RightRow<T>);
    constexpr Index workspace_bytes = Index{1} << 28;
    cuda::Queue& queue = *device.queue();
    const Index table_bytes = Index{sizeof(T) + sizeof(LocalIndex)} * slots;
    const auto block_bytes = [&](int shift) { return (threads >> shift) * table_bytes; };
    int shift = 2;
    while (shift < 5 && ((1 << shift) < 1.1 * right_row_length || block_bytes(shift) > comfortable_bytes)) ++shift;
    const Index blocks = ceil_divide<Index>(rows.count, threads >> shift);
    if (block_bytes(shift) <= most_bytes) {
        in_shared_memory<<<static_cast<unsigned>(blocks), threads, block_bytes(shift), queue.stream()>>>(rows, shift,
                                                                                                         slots);
        return cuda::check(cudaGetLastError(), "launching a product of sparse matrices");
    }
    const Index grid = std::clamp<Index>(workspace_bytes / block_bytes(shift), 1, blocks);
    const Buffer<LocalIndex> columns(device, grid * (threads / warp_size) * slots);
    const Buffer<T> sums(device, columns.size());
    in_workspace<<<static_cast<unsigned>(grid), threads, 0, queue.stream()>>>(
        rows, Table<T>{columns.data(), sums.data(), slots});
    cuda::check(cudaGetLastError(), "launching a product of sparse matrices");
}

#define INSTANTIATE(T)                                                           \
    template void run_on_gpu(Device&, const Rows<T, IntoRows<T>>&, int, double); \
    template void run_on_gpu(Device&, const Rows<T, IntoSlices<T>>&, int, double);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith::numeric

namespace krylith {
KRYLITH_KERNEL(numeric::AddAdjoint<double>)
KRYLITH_KERNEL(numeric::AddAdjoint<ComplexDouble>)
}  // namespace krylith
