// Where the right rows are short, a single thread makes each short row of the product, in a plain list.
// A group of lanes makes each other row in a hash table. It takes the left row's entries in turn
// and shares out the right row's, whose columns differ, so sums need no atomics and keep their order.
// A table is in shared memory if the row fits there, and otherwise in the group's part of a workspace.
#include <cooperative_groups.h>

#include "device/buffer.hpp"
#include "device/csr_product.hpp"
#include "device/cuda/launch.cuh"

namespace krylith::cuda {
namespace {

namespace groups = cooperative_groups;

constexpr LocalIndex vacant = -1;
constexpr int slots_per_lane = 8;
constexpr int list_threads = 64;
constexpr Index longest_sorted_row = 2048;  ///< sorting by counting is quadratic

/// A power of two that leaves a quarter of the table vacant.
__host__ __device__ Index slots_for(Index entries, Index least) {
    while (3 * least < 4 * entries) least *= 2;
    return least;
}

template <class T>
struct Table {
    LocalIndex* columns;
    T* sums;
    Index slots;

    /// The slot of a column, which is claimed if it is new.
    __device__ unsigned find(LocalIndex column, bool& is_new) const {
        const auto mask = static_cast<unsigned>(slots - 1);
        for (unsigned slot = static_cast<unsigned>(column) * 0x9e3779b1U >> __clz(mask);; slot = (slot + 1) & mask) {
            const LocalIndex held = atomicCAS(columns + slot, vacant, column);
            is_new = held == vacant;
            if (is_new || held == column) return slot;
        }
    }
};

/// The most entries that any row of the product can have or, once they are counted, has.
template <class T>
struct LongestRow {
    using Maxima = double;
    CsrFactors<T> factors;
    const Index* offsets;
    const Index* counts;  ///< if not null, rows that have a count are left out

    __device__ void operator()(Index row, Maxima& longest) const {
        Index entries = 0;
        if (offsets != nullptr) {
            entries = offsets[row + 1] - offsets[row];
        } else if (counts == nullptr || counts[row] < 0) {
            for (Index k = factors.left.offsets[row]; k < factors.left.offsets[row + 1]; ++k) {
                const Index* right = factors.right.offsets + factors.left.columns[k];
                entries += right[1] - right[0];
            }
        }
        raise_to(longest, static_cast<double>(min(entries, factors.columns)));
    }
};

/// Enters a row of the product. Returns its length, or -1 as soon as the table could fill up.
template <bool Fills, class Group, class T>
__device__ __forceinline__ Index accumulate(const Group& group, const CsrFactors<T>& factors, Index row,
                                            const Table<T>& table) {
    const int lane = group.thread_rank();
    const int lanes = group.size();
    for (Index slot = lane; slot < table.slots; slot += lanes) table.columns[slot] = vacant;
    group.sync();
    Index length = 0;
    const Index end = factors.left.offsets[row + 1];
    for (Index first = factors.left.offsets[row]; first < end; first += lanes) {
        T own_factor = 0;
        Index own_start = 0;
        LocalIndex own_count = 0;
        if (first + lane < end && (own_factor = factors.left.values[first + lane]) != T{0}) {
            const Index* right = factors.right.offsets + factors.left.columns[first + lane];
            own_start = right[0];
            own_count = static_cast<LocalIndex>(right[1] - own_start);
        }
        for (unsigned waiting = group.ballot(own_count > 0); waiting != 0; waiting &= waiting - 1) {
            const int turn = __ffs(waiting) - 1;
            const Index start = group.shfl(own_start, turn);
            const LocalIndex count = group.shfl(own_count, turn);
            [[maybe_unused]] const T factor = from_parts<T>(
                group.shfl(real(own_factor), turn), is_complex<T> ? group.shfl(imaginary(own_factor), turn) : 0);
            for (LocalIndex done = 0; done < count; done += lanes) {
                if (!Fills && length + lanes > table.slots) return -1;
                bool is_new = false;
                if (done + lane < count) {
                    const Index k = start + done + lane;
                    const T term = Fills ? factor * factors.right.values[k] : T{0};
                    const unsigned slot = table.find(factors.right.columns[k], is_new);
                    if (Fills) table.sums[slot] = is_new ? term : table.sums[slot] + term;
                }
                length += __popc(group.ballot(is_new));
                group.sync();
            }
        }
    }
    return length;
}

/// Packs the table's entries at its start, then writes each at its rank among them.
template <class Group, class T>
__device__ __forceinline__ void write_row(const Group& group, const Table<T>& table, LocalIndex* columns, T* values) {
    const int lane = group.thread_rank();
    Index length = 0;
    for (Index first = 0; first < table.slots; first += group.size()) {
        const LocalIndex column = table.columns[first + lane];
        const T sum = column != vacant ? table.sums[first + lane] : T{0};
        const unsigned held = group.ballot(column != vacant);
        group.sync();
        if (column != vacant) {
            const Index place = length + __popc(held & ((1U << lane) - 1));
            table.columns[place] = column;
            table.sums[place] = sum;
        }
        length += __popc(held);
    }
    group.sync();
    for (Index k = lane; k < length; k += group.size()) {
        const LocalIndex column = table.columns[k];
        Index place = k;
        if (length <= longest_sorted_row) {
            int below = 0;
            for (int other = 0; other < static_cast<int>(length); ++other) below += table.columns[other] < column;
            place = below;
        }
        columns[place] = column;
        values[place] = table.sums[k];
    }
    group.sync();
}

__device__ void prefetch(const void* address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); }

/// Leaves the rows of more than `Capacity` entries alone, but for a count of -1.
template <bool Fills, int Capacity, class T>
__global__ void __launch_bounds__(list_threads)
    multiply_short_rows(CsrFactors<T> factors, Index* counts, CsrView<T> product) {
    __shared__ LocalIndex columns[Capacity][list_threads];
    __shared__ T sums[Fills ? Capacity : 1][list_threads];
    constexpr int batch = 4;
    const int own = threadIdx.x;
    const Index row = Index{blockIdx.x} * list_threads + own;
    if (row >= factors.rows || (Fills && product.offsets[row + 1] - product.offsets[row] > Capacity)) return;
    int length = 0;
    for (Index first = factors.left.offsets[row], end = factors.left.offsets[row + 1]; first < end; first += batch) {
        // A batch's loads are all under way together, and use each sector of the left row while it is cached.
        T left[batch];
        Index starts[batch];
        int lengths[batch];
#pragma unroll
        for (int k = 0; k < batch; ++k) {
            left[k] = first + k < end ? factors.left.values[first + k] : T{0};
            starts[k] = first + k < end ? factors.left.columns[first + k] : 0;
        }
#pragma unroll
        for (int k = 0; k < batch; ++k) {
            const Index* right = factors.right.offsets + starts[k];
            starts[k] = left[k] != T{0} ? right[0] : 0;
            lengths[k] = left[k] != T{0} ? static_cast<int>(right[1] - starts[k]) : 0;
        }
#pragma unroll
        for (int k = 0; k < batch; ++k) {
            if (lengths[k] > 0) prefetch(factors.right.columns + starts[k]);
            if (Fills && lengths[k] > 0) prefetch(factors.right.values + starts[k]);
        }
#pragma unroll
        for (int k = 0; k < batch; ++k) {
#pragma unroll 1
            for (Index l = starts[k]; l < starts[k] + lengths[k]; ++l) {
                const LocalIndex column = factors.right.columns[l];
                const T term = Fills ? left[k] * factors.right.values[l] : T{0};
                int place = 0;
                while (place < length && columns[place][own] != column) ++place;
                if (!Fills && place == Capacity) {
                    counts[row] = -1;
                    return;
                }
                if constexpr (Fills) sums[place][own] = place < length ? sums[place][own] + term : term;
                if (place == length) columns[length++][own] = column;
            }
        }
    }
    if constexpr (Fills) {
        const Index first = product.offsets[row];
        for (int k = 0; k < length; ++k) {
            int below = 0;
            for (int other = 0; other < length; ++other) below += columns[other][own] < columns[k][own];
            product.columns[first + below] = columns[k][own];
            product.values[first + below] = sums[k][own];
        }
    } else {
        counts[row] = length;
    }
}

/// `listed` is the capacity of multiply_short_rows if that ran first, or else zero.
template <bool Fills, int Lanes, class T>
__global__ void __launch_bounds__(block_size)
    multiply_rows(CsrFactors<T> factors, int listed, Table<T> workspace, Index* counts, CsrView<T> product) {
    constexpr int shared_slots = Lanes * slots_per_lane * (Fills ? 1 : 2);
    constexpr int block_groups = block_size / Lanes;
    __shared__ LocalIndex shared_columns[block_groups][shared_slots];
    __shared__ T shared_sums[block_groups][Fills ? shared_slots : 1];
    const auto group = groups::tiled_partition<Lanes>(groups::this_thread_block());
    const int in_block = threadIdx.x / Lanes;
    const Index in_grid = Index{blockIdx.x} * block_groups + in_block;
    const auto small = [&](Index slots) { return Table<T>{shared_columns[in_block], shared_sums[in_block], slots}; };
    const auto large = [&](Index slots) {
        return Table<T>{workspace.columns + in_grid * workspace.slots,
                        Fills ? workspace.sums + in_grid * workspace.slots : nullptr, slots};
    };
    for (Index row = in_grid; row < factors.rows; row += Index{gridDim.x} * block_groups) {
        if constexpr (Fills) {
            const Index start = product.offsets[row];
            if (product.offsets[row + 1] - start <= listed) continue;
            const Index slots = slots_for(product.offsets[row + 1] - start, Lanes);
            // Two calls, so that the compiler knows which memory each works in.
            const auto fill = [&](const Table<T>& table) {
                accumulate<true>(group, factors, row, table);
                write_row(group, table, product.columns + start, product.values + start);
            };
            slots <= shared_slots ? fill(small(slots)) : fill(large(slots));
        } else {
            if (listed > 0 && counts[row] >= 0) continue;
            Index length = accumulate<false>(group, factors, row, small(shared_slots));
            for (Index slots = 4 * shared_slots; length < 0; slots *= 4) {
                length = accumulate<false>(group, factors, row, large(min(slots, workspace.slots)));
            }
            if (group.thread_rank() == 0) counts[row] = length;
        }
    }
}

template <bool Fills, int Lanes, class T>
void start_groups(Device& device, const CsrFactors<T>& factors, int listed, Index* counts, CsrView<T> product) {
    constexpr Index block_groups = block_size / Lanes;
    constexpr Index workspace_bytes = Index{1} << 28;
    constexpr auto kernel = multiply_rows<Fills, Lanes, T>;
    Queue& queue = *device.queue();
    const Cell<double> longest(device);
    launch(queue, nullptr, factors.rows, LongestRow<T>{factors, product.offsets, listed > 0 ? counts : nullptr},
           longest.data());
    const auto entries = static_cast<Index>(longest.get());
    if (listed > 0 && entries <= listed) return;
    const Index slots = slots_for(entries + Lanes, Lanes);
    const Index block_bytes = block_groups * slots * (sizeof(LocalIndex) + (Fills ? sizeof(T) : 0));
    const Index most = std::clamp<Index>(workspace_bytes / block_bytes, 1, resident_blocks<kernel>(queue));
    const unsigned grid = grid_for(ceil_divide(factors.rows, block_groups), most);
    const Buffer<LocalIndex> columns(device, grid * block_groups * slots);
    const Buffer<T> sums(device, Fills ? columns.size() : 0);
    kernel<<<grid, block_size, 0, queue.stream()>>>(factors, listed, {columns.data(), sums.data(), slots}, counts,
                                                    product);
    check(cudaGetLastError(), "launching a product of sparse matrices");
}

template <bool Fills, int Capacity, class T>
void start_lists(Device& device, const CsrFactors<T>& factors, Index* counts, CsrView<T> product) {
    const auto grid = static_cast<unsigned>(ceil_divide<Index>(factors.rows, list_threads));
    multiply_short_rows<Fills, Capacity><<<grid, list_threads, 0, device.queue()->stream()>>>(factors, counts, product);
    start_groups<Fills, 8>(device, factors, Capacity, counts, product);
}

template <bool Fills, class T>
void start(Device& device, const CsrFactors<T>& factors, Index* counts, CsrView<T> product) {
    if (factors.right_row_length > 8) return start_groups<Fills, warp_size>(device, factors, 0, counts, product);
    // With few rows, threads would leave most of the GPU idle.
    if (factors.rows < 2048) return start_groups<Fills, 8>(device, factors, 0, counts, product);
    if (factors.right_row_length <= 1) return start_lists<Fills, 12>(device, factors, counts, product);
    start_lists<Fills, Fills ? 20 : 28>(device, factors, counts, product);
}

}  // namespace

template <class T>
void csr_product(Device& device, const CsrFactors<T>& factors, Index* counts, CsrView<T> product) {
    if (factors.rows == 0) return;
    (product.offsets == nullptr ? start<false, T> : start<true, T>)(device, factors, counts, product);
}

#define INSTANTIATE(T) template void csr_product(Device&, const CsrFactors<T>&, Index*, CsrView<T>);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith::cuda
