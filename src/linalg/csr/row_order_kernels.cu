#include "device/cuda/launch_lean.cuh"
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
KRYLITH_LEAN_KERNEL(4, ordering::ClaimChildren)
KRYLITH_LEAN_KERNEL(4, ordering::CountChildren)
KRYLITH_KERNEL(ordering::EnqueueChildren)
KRYLITH_KERNEL(ordering::NodesOfKeys)
KRYLITH_KERNEL(ordering::KeyByLength)
KRYLITH_KERNEL(ordering::OrderRows)
KRYLITH_KERNEL(ordering::PermuteLengths)

#define INSTANTIATE(T) KRYLITH_LEAN_KERNEL(4, ordering::PermuteRows<T>)
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
