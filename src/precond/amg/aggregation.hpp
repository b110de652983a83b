#pragma once

#include "linalg/csr/local_csr.hpp"
#include "linalg/csr/nodes.hpp"
#include "linalg/sell/sell_matrix.hpp"
#include "partition/halo_plan.hpp"

namespace krylith::amg {

/// The lengths past which a row is not like the others.
struct LongRows {
    Index hub;    ///< it gathers its neighbours, and its row of the prolongator is not smoothed
    Index dense;  ///< it touches so much of the matrix that it stays an aggregate by itself
};

struct Aggregates {
    Buffer<LocalIndex> of_node;  ///< -1 for a node that the smoother alone deals with
    Index count = 0;
};

/// Groups a rank's nodes around roots that are more than two strong couplings apart (Bell, Dalton and Olson,
/// 2012). No aggregate spans two ranks, but which couplings are strong does not depend on the partition.
template <class T>
Aggregates aggregate(Device& device, const SellMatrix<T>& a, LongRows long_rows);

/// The same for nodes of any size.
template <class T>
Aggregates aggregate(Device& device, const LocalCsr<T>& a, const HaloPlan& halo, Nodes nodes, LongRows long_rows);

}  // namespace krylith::amg
