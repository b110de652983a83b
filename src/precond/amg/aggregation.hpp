#pragma once

#include "linalg/local_csr.hpp"
#include "linalg/nodes.hpp"

namespace krylith::amg {

struct Aggregates {
    Buffer<LocalIndex> of_node;  ///< -1 for a node that the smoother alone deals with
    Index count = 0;
};

/// Groups a rank's nodes around roots that are more than two strong couplings apart (Bell, Dalton and Olson,
/// 2012). No aggregate spans two ranks.
template <class T>
Aggregates aggregate(Device& device, const LocalCsr<T>& a, Nodes nodes);

}  // namespace krylith::amg
