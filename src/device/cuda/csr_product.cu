// Teams of lanes draft the usual rows in one pass: see team_product.cuh.
// A warp makes each other row in a hash table. Teams of its lanes take one right row each and find their slots all at
// once. They then add in turn, so that sums need no atomics and keep a fixed order.
// A table is in shared memory if the row fits there, and otherwise in the warp's part of a workspace.
#include <numeric>

#include "device/buffer.hpp"
#include "device/csr_product.hpp"
#include "device/cuda/launch.cuh"
#include "device/cuda/team_product.cuh"

namespace krylith::cuda {
namespace {

constexpr Index longest_sorted_row = 2048;  ///< sorting by counting is quadratic

/// A power of two that leaves a quarter of the table vacant.
__host__ __device__ Index slots_for(Index entries) {
    Index slots = warp_size;
    while (3 * slots < 4 * entries) slots *= 2;
    return slots;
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
    const Index* counts;  ///< without offsets, rows that have a count are left out

    __device__ void operator()(Index row, Maxima& longest) const {
        Index entries = 0;
        if (offsets != nullptr) {
            entries = offsets[row + 1] - offsets[row];
        } else if (counts[row] < 0) {
            for (Index k = factors.left.offsets[row]; k < factors.left.offsets[row + 1]; ++k) {
                const Index* right = factors.right.offsets + factors.left.columns[k];
                entries += right[1] - right[0];
            }
        }
        raise_to(longest, static_cast<double>(min(entries, factors.columns)));
    }
};

/// Enters a row of the product, with teams of 2^`shift` lanes. Unless it fills, it returns the row's length, or -1 as
/// soon as it could pass `most`.
template <bool Fills, class T>
__device__ __forceinline__ Index accumulate(const CsrFactors<T>& factors, Index row, int shift, const Table<T>& table,
                                            Index most = 0) {
    const int lane = threadIdx.x % warp_size;
    const int team = lane >> shift;
    const int teams = warp_size >> shift;
    for (Index slot = lane; slot < table.slots; slot += warp_size) {
        table.columns[slot] = vacant;
        if constexpr (Fills) table.sums[slot] = 0;
    }
    __syncwarp();
    Index length = 0;
    const Index end = factors.left.offsets[row + 1];
    for (Index first = factors.left.offsets[row]; first < end; first += warp_size) {
        T own_factor = 0;
        Index own_start = 0;
        LocalIndex own_count = 0;
        if (first + lane < end && (own_factor = factors.left.values[first + lane]) != T{0}) {
            const Index* right = factors.right.offsets + factors.left.columns[first + lane];
            own_start = right[0];
            own_count = static_cast<LocalIndex>(right[1] - own_start);
        }
        const int turns = warp_size - __clz(__ballot_sync(whole_warp, own_count > 0));
        for (int turn = 0; turn < turns; turn += teams) {
            const auto of_team = [&](auto value) { return __shfl_sync(whole_warp, value, turn + team); };
            const Index start = of_team(own_start);
            const LocalIndex count = of_team(own_count);
            [[maybe_unused]] T factor = 0;
            if constexpr (Fills)
                factor = from_parts<T>(of_team(real(own_factor)), is_complex<T> ? of_team(imaginary(own_factor)) : 0);
            for (int k = lane - (team << shift); __any_sync(whole_warp, k < count); k += 1 << shift) {
                if (!Fills && length + warp_size > most) return -1;
                [[maybe_unused]] const T term = Fills && k < count ? factor * factors.right.values[start + k] : T{0};
                bool is_new = false;
                [[maybe_unused]] const unsigned slot =
                    k < count ? table.find(factors.right.columns[start + k], is_new) : 0;
                if constexpr (Fills) {
                    for (int adding = 0; adding < teams; ++adding) {
                        if (team == adding && k < count) table.sums[slot] += term;
                        __syncwarp();
                    }
                } else {
                    length += __popc(__ballot_sync(whole_warp, is_new));
                }
            }
        }
    }
    __syncwarp();
    return length;
}

/// Packs the table's entries at its start, then writes each at its rank among them.
template <class T>
__device__ __forceinline__ void write_row(const Table<T>& table, LocalIndex* columns, T* values) {
    const int lane = threadIdx.x % warp_size;
    Index length = 0;
    for (Index first = 0; first < table.slots; first += warp_size) {
        const LocalIndex column = table.columns[first + lane];
        const T sum = table.sums[first + lane];
        const unsigned held = __ballot_sync(whole_warp, column != vacant);
        __syncwarp();
        if (column != vacant) {
            const Index place = length + __popc(held & ((1U << lane) - 1));
            table.columns[place] = column;
            table.sums[place] = sum;
        }
        length += __popc(held);
    }
    __syncwarp();
    for (Index k = lane; k < length; k += warp_size) {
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
    __syncwarp();
}

/// Leaves the rows that are `made` alone, unless that is null. Without a workspace, a row that outgrows shared memory
/// gets a count of -1. With one, it counts only those.
template <bool Fills, class T>
__global__ void __launch_bounds__(block_size) multiply_rows(CsrFactors<T> factors, const bool* made, int shift,
                                                            Table<T> workspace, Index* counts, CsrView<T> product) {
    constexpr int shared_slots = Fills ? 256 : 512;
    __shared__ LocalIndex shared_columns[block_warps][shared_slots];
    __shared__ T shared_sums[block_warps][Fills ? shared_slots : 1];
    const int in_block = threadIdx.x / warp_size;
    const Index in_grid = Index{blockIdx.x} * block_warps + in_block;
    const auto small = [&](Index slots) { return Table<T>{shared_columns[in_block], shared_sums[in_block], slots}; };
    const auto large = [&](Index slots) {
        return Table<T>{workspace.columns + in_grid * workspace.slots,
                        Fills ? workspace.sums + in_grid * workspace.slots : nullptr, slots};
    };
    const auto make_row = [&](Index row) {
        if constexpr (Fills) {
            const Index start = product.offsets[row];
            const Index slots = slots_for(product.offsets[row + 1] - start);
            // Two calls, so that the compiler knows which memory each works in.
            const auto fill = [&](const Table<T>& table) {
                accumulate<true>(factors, row, shift, table);
                write_row(table, product.columns + start, product.values + start);
            };
            slots <= shared_slots ? fill(small(slots)) : fill(large(slots));
        } else {
            Index length =
                workspace.slots == 0 ? accumulate<false>(factors, row, shift, small(shared_slots), shared_slots) : -1;
            for (Index slots = 4 * shared_slots; length < 0 && workspace.slots > 0; slots *= 4) {
                // Probing slows down steeply as a table fills, and each probe here is a trip to memory.
                const Index used = min(slots, workspace.slots);
                length = accumulate<false>(factors, row, shift, large(used), used < workspace.slots ? used / 2 : used);
            }
            if (threadIdx.x % warp_size == 0) counts[row] = length;
        }
    };
    // Most rows may be done already, so each lane looks at one of those that are the warp's.
    const Index warps = Index{gridDim.x} * block_warps;
    for (Index first = in_grid; first < factors.rows; first += warps * warp_size) {
        const Index row = first + threadIdx.x % warp_size * warps;
        const bool open =
            row < factors.rows && (!Fills && workspace.slots > 0 ? counts[row] < 0 : made == nullptr || !made[row]);
        for (unsigned waiting = __ballot_sync(whole_warp, open); waiting != 0; waiting &= waiting - 1)
            make_row(first + (__ffs(waiting) - 1) * warps);
    }
}

template <bool Fills, class T>
void start_warps(Device& device, const CsrFactors<T>& factors, const bool* made, Index* counts, CsrView<T> product) {
    constexpr Index workspace_bytes = Index{1} << 28;
    constexpr auto kernel = multiply_rows<Fills, T>;
    Queue& queue = *device.queue();
    int shift = 2;  // a team takes a right row in about two passes
    while (shift < 5 && 2.5 * (1 << shift) < factors.right_row_length) ++shift;
    const auto grid_of = [&](Index most) {
        return grid_for(ceil_divide<Index>(factors.rows, block_warps),
                        std::clamp<Index>(most, 1, resident_blocks<kernel>(queue)));
    };
    if constexpr (!Fills) {
        // The bound on a row is so loose that a workspace for it would leave few warps. So they first try without.
        kernel<<<grid_of(factors.rows), block_size, 0, queue.stream()>>>(factors, made, shift, {}, counts, product);
    }
    const Cell<double> longest(device);
    launch(queue, nullptr, factors.rows, LongestRow<T>{factors, product.offsets, counts}, longest.data());
    const auto entries = static_cast<Index>(longest.get());
    if (entries == 0) return;
    const Index slots = slots_for(entries + warp_size);
    const unsigned grid =
        grid_of(workspace_bytes / (block_warps * slots * (sizeof(LocalIndex) + (Fills ? sizeof(T) : 0))));
    const Buffer<LocalIndex> columns(device, grid * block_warps * slots);
    const Buffer<T> sums(device, Fills ? columns.size() : 0);
    kernel<<<grid, block_size, 0, queue.stream()>>>(factors, made, shift, {columns.data(), sums.data(), slots}, counts,
                                                    product);
    check(cudaGetLastError(), "launching a product of sparse matrices");
}

constexpr int sampled_rows = 256;

/// The lengths of some rows, up to 512.
template <class T>
__global__ void __launch_bounds__(block_size) sample_rows(CsrFactors<T> factors, Index* lengths) {
    constexpr int slots = 512;
    __shared__ LocalIndex columns[block_warps][slots];
    const int in_block = threadIdx.x / warp_size;
    const int sample = blockIdx.x * block_warps + in_block;
    const auto row = static_cast<Index>(scramble(sample) % factors.rows);
    const bool affordable = factors.left.offsets[row + 1] - factors.left.offsets[row] <= 4096;
    const Index length =
        affordable ? accumulate<false>(factors, row, /*shift=*/3, Table<T>{columns[in_block], nullptr, slots}, slots)
                   : -1;
    if (threadIdx.x % warp_size == 0) lengths[sample] = length < 0 ? slots : length;
}

/// Nearly all rows of the product are within this length. It is 0 if teams would not pay.
template <class T>
int draft_width(Device& device, const CsrFactors<T>& factors) {
    // Few rows would leave most of the GPU idle, and a team finds a right row by 32 bits.
    if (factors.rows < 2048 || factors.right_entries > std::numeric_limits<std::uint32_t>::max()) return 0;
    const Buffer<Index> found(device, sampled_rows);
    sample_rows<<<sampled_rows / block_warps, block_size, 0, device.queue()->stream()>>>(factors, found.data());
    std::vector<Index> lengths = found.download();
    std::sort(lengths.begin(), lengths.end());
    const Index usual = lengths[sampled_rows - 3];
    const Index width = ceil_divide<Index>(usual + usual / 4 + 1, 4) * 4;
    const Index mean = std::accumulate(lengths.begin(), lengths.end(), Index{0}) / sampled_rows;
    // Drafts take their memory before the product is known to be within its limit.
    const bool worthwhile = width <= 384 && width <= 4 * (mean + 2) && mean * factors.rows <= factors.enough;
    // The bound is on the card's size and not on what is free, since the choice changes the rounding.
    const auto bytes = static_cast<std::size_t>(factors.rows * width) * (sizeof(T) + sizeof(LocalIndex));
    constexpr std::size_t negligible_bytes = std::size_t{1} << 28;
    const bool affordable = bytes <= negligible_bytes || bytes <= device.total_bytes() / 16;
    return worthwhile && affordable ? static_cast<int>(width) : 0;
}

}  // namespace

template <class T>
void csr_product(Device& device, const CsrFactors<T>& factors, Drafts<T>& drafts, Index* counts, CsrView<T> product) {
    if (factors.rows == 0) return;
    if (product.offsets == nullptr) {
        drafts.width = draft_width(device, factors);
        if (drafts.width > 0) draft(device, factors, drafts, counts);
        if (!drafts.complete) start_warps<false>(device, factors, drafts.made.data(), counts, product);
    } else {
        if (drafts.width > 0) copy_drafts(device, drafts, factors.rows, product);
        if (!drafts.complete) start_warps<true>(device, factors, drafts.made.data(), counts, product);
    }
}

#define INSTANTIATE(T) template void csr_product(Device&, const CsrFactors<T>&, Drafts<T>&, Index*, CsrView<T>);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith::cuda
