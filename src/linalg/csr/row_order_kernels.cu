#include "device/cuda/launch.cuh"
#include "linalg/csr/block_size_kernels.hpp"
#include "linalg/csr/cell_search_kernels.hpp"
#include "linalg/csr/nodes.hpp"
#include "linalg/csr/row_order_kernels.hpp"
#include "linalg/vector_kernels.hpp"

namespace krylith {

KRYLITH_KERNEL(CompareWithNextRow<CsrColumns>)
KRYLITH_KERNEL(Gather<LocalIndex>)
KRYLITH_KERNEL(ordering::JudgeOrder)
KRYLITH_KERNEL(ordering::LongestRow)
KRYLITH_KERNEL(ordering::PlantSeeds)
KRYLITH_KERNEL(ordering::ClaimChildren)
KRYLITH_KERNEL(ordering::CountChildren)
KRYLITH_KERNEL(ordering::EnqueueChildren)
KRYLITH_KERNEL(ordering::NodesOfKeys)
KRYLITH_KERNEL(ordering::KeyByLength)
KRYLITH_KERNEL(ordering::OrderRows)
KRYLITH_KERNEL(ordering::PermuteLengths)
KRYLITH_KERNEL(ordering::RenameColumns)

#define INSTANTIATE(T) KRYLITH_KERNEL(ordering::PermuteRows<T>)
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
