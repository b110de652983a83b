#pragma once

#include "precond/amg/transfer.hpp"

namespace krylith::amg {

/// The values of a level for new ones on the level above.
/// Collective among the fine grid's workers. The values of R A P with the transfer's own R and P, on the coarse
/// level's pattern and on the ranks that hold it. `a` is the fine grid's matrix, and neither grid needs its entries.
/// Nothing on every rank if the product has entries that the pattern lacks.
template <Scalar S>
std::optional<Buffer<Wide<S>>> renew(Transfer<S>& transfer, const Grid<Wide<S>>& fine, const SellMatrix<Wide<S>>& a,
                                     const Grid<Wide<S>>& coarse, const SellPattern& pattern, bool hermitian);

}  // namespace krylith::amg
