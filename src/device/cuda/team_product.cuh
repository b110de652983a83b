#pragma once

// The usual rows of a product of CSR matrices, in one pass. A team of 4 to 32 lanes makes a row in a hash table in
// shared memory. It takes one right row at a time, whose columns differ, so sums need no atomics and keep a fixed
// order.

#include "device/csr_product.hpp"
#include "device/cuda/launch.cuh"
#include "device/prefetch.hpp"

namespace krylith::cuda {

inline constexpr LocalIndex vacant = -1;
inline constexpr int team_threads = 128;

template <class T>
struct DraftView {
    int width;
    LocalIndex* columns;
    T* values;
    bool* made;
};

template <class T>
struct alignas(16) ScaledRow {
    T factor;
    std::uint32_t start;
    int length;
};

/// Probes do not wrap around. They end at a wall in the last slot, so the last few slots are no column's first.
template <class T>
struct TeamTable {
    static constexpr LocalIndex wall = -2;
    static constexpr int spare_slots = 8;
    LocalIndex* columns;
    T* sums;
    unsigned first_slots;
    LocalIndex least = vacant;  ///< that a probe of this lane has met

    /// For all lanes of the warp. A negative column is passed over.
    __device__ __forceinline__ void add(LocalIndex column, T term) {
        if (column >= 0) {
            LocalIndex* slot = columns + __umulhi(static_cast<unsigned>(column) * 0x9e3779b1U, first_slots);
            LocalIndex held = atomicCAS(slot, vacant, column);
            while (held >= 0 && held != column) held = atomicCAS(++slot, vacant, column);
            least = min(least, held);
            if (held != wall) sums[slot - columns] += term;
        }
        __syncwarp();
    }
};

/// `slots` is an odd multiple of the team's lanes, which keeps the teams of a warp in different banks.
template <class T>
__global__ void __launch_bounds__(team_threads, is_complex<T> ? 6 : 9)
    draft_rows(CsrFactors<T> factors, int shift, int slots, DraftView<T> drafts, Index* counts, int* incomplete) {
    constexpr int ahead = 4;
    extern __shared__ double2 team_tables[];
    __shared__ ScaledRow<T> of_block[team_threads];
    const int lanes = 1 << shift;
    const int lane = threadIdx.x & (lanes - 1);
    const int team = threadIdx.x >> shift;
    const int teams = team_threads >> shift;
    const int in_warp = threadIdx.x % warp_size;
    const unsigned own_team = whole_warp >> (warp_size - lanes) << (in_warp - lane);
    T* all_sums = reinterpret_cast<T*>(team_tables);
    TeamTable<T> table{reinterpret_cast<LocalIndex*>(all_sums + teams * slots) + team * slots, all_sums + team * slots,
                       static_cast<unsigned>(slots - TeamTable<T>::spare_slots)};
    for (int slot = lane; slot < slots; slot += lanes) {
        table.columns[slot] = slot + 1 < slots ? vacant : table.wall;
        table.sums[slot] = 0;
    }
    const auto is_full = [&] { return (__ballot_sync(whole_warp, table.least == table.wall) & own_team) != 0; };

    const Index row = Index{blockIdx.x} * teams + team;
    const ScaledRow<T>* of_team = of_block + (threadIdx.x - lane);
    const LocalIndex* right_columns = factors.right.columns + lane;
    const T* right_values = factors.right.values + lane;
    const Index end = row < factors.rows ? factors.left.offsets[row + 1] : 0;
    for (Index k = row < factors.rows ? factors.left.offsets[row] + lane : 0;
         __any_sync(whole_warp, !is_full() && k < end); k += lanes) {
        ScaledRow<T> own{T{0}, 0, 0};
        if (k < end) {
            own.factor = factors.left.values[k];
            const Index* range = factors.right.offsets + factors.left.columns[k];
            own.start = static_cast<std::uint32_t>(range[0]);
            own.length = static_cast<int>(range[1] - range[0]);
            if (own.factor == T{0}) own.length = 0;
        }
        // Each round takes as many entries of every right row as the team has lanes.
        for (; __any_sync(whole_warp, !is_full() && own.length > 0); own.start += lanes, own.length -= lanes) {
            const unsigned wanted = __ballot_sync(whole_warp, own.length > 0) & own_team;
            const int before = __popc(wanted & ((1U << in_warp) - 1));
            const int count = __popc(wanted);
            of_block[threadIdx.x - lane + (own.length > 0 ? before : count + lane - before)] = own;
            __syncwarp();
            for (int turn = 0; __any_sync(whole_warp, turn < count); turn += ahead) {
                LocalIndex columns[ahead];
                T values[ahead];
                T left[ahead];
#pragma unroll
                for (int u = 0; u < ahead; ++u) {
                    const ScaledRow<T> next = of_team[turn + u];
                    left[u] = next.factor;
                    columns[u] = lane < next.length ? right_columns[next.start] : vacant;
                    values[u] = lane < next.length ? right_values[next.start] : T{0};
                }
#pragma unroll
                for (int u = 0; u < ahead; ++u) table.add(columns[u], left[u] * values[u]);
            }
        }
    }
    __syncwarp();

    int length = 0;
    for (int slot = lane; slot < slots; slot += lanes) {
        const LocalIndex column = table.columns[slot];
        const unsigned held = __ballot_sync(whole_warp, column >= 0) & own_team;
        const int place = length + __popc(held & ((1U << in_warp) - 1));
        length += __popc(held);
        if (column < 0 || place >= drafts.width) continue;
        drafts.columns[row * drafts.width + place] = column;
        drafts.values[row * drafts.width + place] = table.sums[slot];
    }
    const bool made = !is_full() && length <= drafts.width;
    if (lane != 0 || row >= factors.rows) return;
    counts[row] = made ? length : -1;
    drafts.made[row] = made;
    if (!made) *incomplete = 1;
}

/// A team writes each entry of a draft at its rank among them. The width is a multiple of 4.
template <class T>
__global__ void __launch_bounds__(team_threads)
    sort_drafts(DraftView<T> drafts, Index rows, int shift, CsrView<T> product) {
    extern __shared__ int4 team_columns[];
    const int lanes = 1 << shift;
    const int lane = threadIdx.x & (lanes - 1);
    const int team = threadIdx.x >> shift;
    const Index row = Index{blockIdx.x} * (team_threads >> shift) + team;
    const Index start = row < rows ? product.offsets[row] : 0;
    const int length = row < rows && drafts.made[row] ? static_cast<int>(product.offsets[row + 1] - start) : 0;
    const int fours = ceil_divide(length, 4);
    int4* in_fours = team_columns + team * (drafts.width / 4 + 1);
    auto* columns = reinterpret_cast<LocalIndex*>(in_fours);
    for (int k = lane; k < 4 * fours; k += lanes) {
        if (k < length) prefetch(drafts.values + row * drafts.width + k);
        columns[k] = k < length ? drafts.columns[row * drafts.width + k] : INT_MAX;
    }
    __syncwarp();
    for (int k = lane; k < length; k += lanes) {
        const T value = drafts.values[row * drafts.width + k];
        const LocalIndex column = columns[k];
        int below = 0;
        for (int four = 0; four < fours; ++four) {
            const int4 others = in_fours[four];
            below += (others.x < column) + (others.y < column) + (others.z < column) + (others.w < column);
        }
        product.columns[start + below] = column;
        product.values[start + below] = value;
    }
}

template <class T>
DraftView<T> view_of(const Drafts<T>& drafts) {
    return {drafts.width, drafts.columns.data(), drafts.values.data(), drafts.made.data()};
}

/// Makes the rows that fit the drafts' width, and counts their entries. The others get a count of -1. Waits.
template <class T>
void draft(Device& device, const CsrFactors<T>& factors, Drafts<T>& drafts, Index* counts) {
    constexpr int entry_bytes = sizeof(T) + sizeof(LocalIndex);
    constexpr int bytes_for_a_warp = 6 << 10;  // so that many are resident
    constexpr int most_slots = (40 << 10) / (team_threads / warp_size * entry_bytes) - 2 * warp_size;
    const int wanted = std::min(2 * drafts.width + TeamTable<T>::spare_slots, most_slots);
    int shift = 2;
    while (shift < 5 && ((1 << shift) < 0.9 * factors.right_row_length ||
                         (warp_size >> shift) * wanted * entry_bytes > bytes_for_a_warp))
        ++shift;
    const int slots = (ceil_divide(wanted, 1 << shift) | 1) << shift;
    const int teams = team_threads >> shift;
    drafts.columns = {device, factors.rows * drafts.width};
    drafts.values = {device, factors.rows * drafts.width};
    drafts.made = {device, factors.rows};
    const Cell<int> incomplete(device);
    const auto grid = static_cast<unsigned>(ceil_divide<Index>(factors.rows, teams));
    draft_rows<<<grid, team_threads, teams * slots * entry_bytes, device.queue()->stream()>>>(
        factors, shift, slots, view_of(drafts), counts, incomplete.data());
    check(cudaGetLastError(), "launching a product of sparse matrices");
    drafts.complete = incomplete.get() == 0;
}

template <class T>
void copy_drafts(Device& device, const Drafts<T>& drafts, Index rows, CsrView<T> product) {
    int shift = 2;
    while (shift < 5 && 6 << shift < drafts.width) ++shift;
    const int teams = team_threads >> shift;
    sort_drafts<<<static_cast<unsigned>(ceil_divide<Index>(rows, teams)), team_threads,
                  teams*(drafts.width + 4) * sizeof(LocalIndex), device.queue()->stream()>>>(view_of(drafts), rows,
                                                                                             shift, product);
    check(cudaGetLastError(), "launching a product of sparse matrices");
}

}  // namespace krylith::cuda
