#pragma once

#include "device/row_lanes.hpp"
#include "linalg/partitioner/ghosts_kernels.hpp"

namespace krylith::moving {

/// Over rows.
struct KeyByOwner {
    const int* owners;
    Index* keys;
    KRYLITH_HD void operator()(Index row) const { keys[row] = Index{owners[row]} << 32U | row; }
};

/// Over the sorted keys.
struct FillSlots {
    const Index* keys;
    LocalIndex* row_in_slot;
    LocalIndex* slot_of_row;

    KRYLITH_HD void operator()(Index slot) const {
        const auto row = static_cast<LocalIndex>(keys[slot] & 0xffffffff);
        row_in_slot[slot] = row;
        slot_of_row[row] = static_cast<LocalIndex>(slot);
    }
};

/// Over ranks.
struct CountKeys {
    const Index* keys;
    Index count;
    Index* counts;

    KRYLITH_HD void operator()(Index rank) const {
        using partitioner::count_below;
        counts[rank] = count_below(keys, count, (rank + 1) << 32U) - count_below(keys, count, rank << 32U);
    }
};

/// Over slots.
struct PackLengths {
    const LocalIndex* row_in_slot;
    const Index* offsets;
    Index* lengths;

    KRYLITH_HD void operator()(Index slot) const {
        lengths[slot] = offsets[row_in_slot[slot] + 1] - offsets[row_in_slot[slot]];
    }
};

/// Over the lanes of the slots. Copies the columns or the values of their rows.
template <class Entry, class Packed>
struct PackEntries {
    RowLanes lanes;
    const LocalIndex* row_in_slot;
    const Index* offsets;
    const Entry* entries;
    const Index* packed_offsets;
    Packed* packed;

    KRYLITH_HD void operator()(Index i) const {
        const Index slot = lanes.row(i);
        const Index first = packed_offsets[slot];
        const Index length = packed_offsets[slot + 1] - first;
        const Entry* from = entries + offsets[row_in_slot[slot]];
        for (Index k = lanes.lane(i); k < length; k += lanes.count()) packed[first + k] = static_cast<Packed>(from[k]);
    }
};

/// Over entries.
template <class I>
struct RenameColumns {
    partitioner::Numbering numbering;
    const Index* numbers;
    const I* given;
    Index* columns;
    KRYLITH_HD void operator()(Index k) const { columns[k] = numbers[numbering(given[k])]; }
};

/// Over rows. A sorted row is still sorted after a move unless it has ghosts, so sorting the few others by insertion
/// spares the conversion a sort of all entries. Long rows are left to that.
template <class T>
struct SortRows {
    static constexpr Index longest = 256;
    const Index* offsets;
    Index* columns;
    T* values;

    KRYLITH_HD void operator()(Index row) const {
        const Index first = offsets[row];
        const Index end = offsets[row + 1];
        if (end - first > longest) return;
        for (Index k = first + 1; k < end; ++k) {
            const Index column = columns[k];
            if (columns[k - 1] <= column) continue;
            const T value = values[k];
            Index place = k;
            for (; place > first && columns[place - 1] > column; --place) {
                columns[place] = columns[place - 1];
                values[place] = values[place - 1];
            }
            columns[place] = column;
            values[place] = value;
        }
    }
};

/// Row numbers travel as the entries of a vector.
template <class T>
struct NumberRows {
    Index first;
    T* numbers;
    KRYLITH_HD void operator()(Index i) const { numbers[i] = static_cast<double>(first + i); }
};

template <class T>
struct ReadNumbers {
    const T* entries;
    LocalIndex* numbers;
    KRYLITH_HD void operator()(Index i) const { numbers[i] = static_cast<LocalIndex>(real(entries[i])); }
};

}  // namespace krylith::moving
