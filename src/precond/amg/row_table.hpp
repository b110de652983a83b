#pragma once

// Kernels in which each thread sums a short sparse row in a table of its own, which a GPU keeps in shared memory. Such
// a kernel has `Sum`, the type of its sums or void, and `void operator()(Index row, RowTable<Sum, Stride>&) const`. If
// it has a CsrView `result`, each table is then stored as that row, unsorted.

#include <cstdint>

#include "device/csr_view.hpp"
#include "device/device.hpp"

namespace krylith::amg {

inline constexpr int table_slots = 64;
/// A block's tables then fit the 64 KB of shared memory that every GPU has.
template <class Sum>
inline constexpr int most_table_entries = std::is_same_v<Sum, ComplexDouble> ? 22 : 36;

/// Its items lie `Stride` apart, between those of the other threads.
template <class Sum, int Stride>
struct RowTable {
    std::uint8_t* slots;  ///< a hash table, of each column's place plus one
    LocalIndex* columns;
    Sum* sums;
    int capacity;
    int length = 0;

    [[nodiscard]] KRYLITH_HD LocalIndex& column(int place) const { return columns[place * Stride]; }
    [[nodiscard]] KRYLITH_HD auto& sum(int place) const { return sums[place * Stride]; }

    /// False if there is no room for a new column.
    template <class T>
    KRYLITH_HD bool add(LocalIndex wanted, [[maybe_unused]] T term) {
        unsigned slot = static_cast<unsigned>(wanted) * 0x9e3779b1U / (~0U / table_slots + 1);
        int place = slots[slot * Stride] - 1;
        while (place >= 0 && column(place) != wanted) {
            slot = (slot + 1) % table_slots;
            place = slots[slot * Stride] - 1;
        }
        const bool is_new = place < 0;
        if (is_new && length == capacity) return false;
        if (is_new) {
            column(place = length++) = wanted;
            slots[slot * Stride] = static_cast<std::uint8_t>(length);
        }
        if constexpr (!std::is_void_v<Sum>) sum(place) = (is_new ? Sum{0} : sum(place)) + term;
        return true;
    }
};

template <class K>
concept StoresTables = requires(K kernel) {
    kernel.result;
};

template <class K>
struct WithHostTable {
    using Sum = typename K::Sum;
    K kernel;
    int capacity;

    void operator()(Index row) const {
        std::uint8_t slots[table_slots] = {};
        LocalIndex columns[most_table_entries<Sum>];
        std::conditional_t<std::is_void_v<Sum>, char, Sum> sums[most_table_entries<Sum>];
        RowTable<Sum, 1> table{slots, columns, sums, capacity};
        kernel(row, table);
        if constexpr (StoresTables<K>) {
            std::copy_n(columns, table.length, kernel.result.columns + kernel.result.offsets[row]);
            std::copy_n(sums, table.length, kernel.result.values + kernel.result.offsets[row]);
        }
    }
};

template <class K>
void run_with_gpu_tables(Device& device, Index rows, int capacity, const K& kernel);

/// The smaller the `capacity`, the more threads a GPU holds.
template <class K>
void run_with_tables(Device& device, Index rows, int capacity, const K& kernel) {
    if constexpr (with_cuda) {
        if (device.queue() != nullptr) return run_with_gpu_tables(device, rows, capacity, kernel);
    }
    cpu::launch({device.threads()}, nullptr, rows, WithHostTable<K>{kernel, capacity}, nullptr);
}

}  // namespace krylith::amg
