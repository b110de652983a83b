#include "device/cuda/launch.cuh"
#include "precond/amg/short_prolongator_kernels.hpp"

namespace krylith::amg {
namespace {

constexpr int table_threads = 128;

template <class Sum>
constexpr int entry_bytes = sizeof(LocalIndex) + sizeof(Sum);
template <>
constexpr int entry_bytes<void> = sizeof(LocalIndex);

/// A few lanes store each table of their warp, so that they write whole sectors together.
template <class T>
__device__ void store_tables(const RowTable<T, table_threads>& table, Index start, CsrView<T> result) {
    constexpr int lanes = 8;
    const int own = threadIdx.x % cuda::warp_size;
    __syncwarp();
    for (int owner = own / lanes; owner < cuda::warp_size; owner += cuda::warp_size / lanes) {
        const Index first = __shfl_sync(cuda::whole_warp, start, owner);
        const int length = __shfl_sync(cuda::whole_warp, table.length, owner);
#pragma unroll 1
        for (int k = own % lanes; k < length; k += lanes) {
            result.columns[first + k] = table.columns[k * table_threads + owner - own];
            result.values[first + k] = table.sums[k * table_threads + owner - own];
        }
    }
}

template <class K>
__global__ void __launch_bounds__(table_threads)
    with_tables(Index rows, int capacity, const __grid_constant__ K kernel) {
    using Sum = typename K::Sum;
    constexpr int slot_words = table_slots * table_threads / sizeof(int4);
    extern __shared__ int4 table_memory[];
    for (int word = 0; word < slot_words; word += table_threads) table_memory[word + threadIdx.x] = {};
    __syncthreads();
    // The four warps share each word of the slots, so that every lane has a bank to itself.
    auto* slots = reinterpret_cast<std::uint8_t*>(table_memory) + threadIdx.x % cuda::warp_size * 4 +
                  threadIdx.x / cuda::warp_size;
    auto* columns = reinterpret_cast<LocalIndex*>(table_memory + slot_words);
    RowTable<Sum, table_threads> table{slots, columns + threadIdx.x, nullptr, capacity};
    if constexpr (!std::is_void_v<Sum>)
        table.sums = reinterpret_cast<Sum*>(columns + capacity * table_threads) + threadIdx.x;
    const Index row = Index{blockIdx.x} * table_threads + threadIdx.x;
    [[maybe_unused]] Index start = 0;
    if constexpr (StoresTables<K>) start = row < rows ? kernel.result.offsets[row] : 0;
    if (row < rows) kernel(row, table);
    if constexpr (StoresTables<K>) store_tables(table, start, kernel.result);
}

}  // namespace

template <class K>
void run_with_gpu_tables(Device& device, Index rows, int capacity, const K& kernel) {
    if (rows == 0) return;
    const auto bytes = [](int entries) {
        return table_threads * (table_slots + entries * entry_bytes<typename K::Sum>);
    };
    cuda::check(cudaFuncSetAttribute(with_tables<K>, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                     bytes(most_table_entries<typename K::Sum>)),
                "loading a kernel");
    const auto grid = static_cast<unsigned>(ceil_divide<Index>(rows, table_threads));
    with_tables<<<grid, table_threads, bytes(capacity), device.queue()->stream()>>>(rows, capacity, kernel);
    cuda::check(cudaGetLastError(), "launching a kernel");
}

#define INSTANTIATE(T)                                                                  \
    template void run_with_gpu_tables(Device&, Index, int, const SmoothAndCut<T>&);     \
    template void run_with_gpu_tables(Device&, Index, int, const CountHalfProduct<T>&); \
    template void run_with_gpu_tables(Device&, Index, int, const FillHalfProduct<T>&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith::amg

namespace krylith {

KRYLITH_KERNEL(amg::NumberAggregates)
KRYLITH_KERNEL(amg::MeasureShortRows)

#define INSTANTIATE_ELEMENTS(T)            \
    KRYLITH_KERNEL(amg::ShortRowsToCsr<T>) \
    KRYLITH_KERNEL(amg::PlaceRows<T>)
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE_ELEMENTS)

}  // namespace krylith
