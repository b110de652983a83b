#include "device/cuda/launch.cuh"
#include "solve/moved_rows_kernels.hpp"

namespace krylith {

KRYLITH_KERNEL(moving::KeyByOwner)
KRYLITH_KERNEL(moving::FillSlots)
KRYLITH_KERNEL(moving::CountKeys)
KRYLITH_KERNEL(moving::PackLengths)
KRYLITH_KERNEL(moving::PackEntries<Index, Index>)
KRYLITH_KERNEL(moving::PackEntries<Index, LocalIndex>)
KRYLITH_KERNEL(moving::RenameColumns<Index>)
KRYLITH_KERNEL(moving::RenameColumns<LocalIndex>)

#define INSTANTIATE(T)                        \
    KRYLITH_KERNEL(moving::PackEntries<T, T>) \
    KRYLITH_KERNEL(moving::NumberRows<T>)     \
    KRYLITH_KERNEL(moving::ReadNumbers<T>)    \
    KRYLITH_ROW_KERNEL(moving::SortRows<T>)
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
