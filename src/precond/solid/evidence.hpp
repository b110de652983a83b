#pragma once

#include <optional>

#include "linalg/distributed/workers.hpp"
#include "precond/solid/evidence_kernels.hpp"

namespace krylith::solid {

/// This rank's part of a sample of that many rows of all.
inline Index share_of_sample(RowRange range, Index samples) {
    return range.count == 0 ? 0 : ceil_divide(samples * range.count, range.global);
}

/// Rows beside a fixed wall are not balanced, and a small or thin body has many.
inline bool mostly_balanced(double balanced, double coupled) { return balanced > 0.2 * coupled; }

struct OrderEvidence {
    std::optional<RegularOrder> order{};
    bool elastic = false;  ///< translations cost no force
    bool whole = false;    ///< most rows of the sample have only full blocks
    bool certain = false;  ///< all have
    bool apart = false;    ///< the components of some order are not coupled at all
};

/// Collective. The regular order that a sample of rows speaks for. The arrays are those of TryOrders.
template <class Rows>
OrderEvidence try_orders(const Workers& workers, const Rows& a, RowRange range, const LocalIndex* numbers,
                         const double* units, Index samples) {
    const auto sums = workers.reduce(share_of_sample(range, samples) * RegularOrder::count,
                                     TryOrders<Rows>{a, range, numbers, units});
    OrderEvidence found;
    double most_balanced = 0;
    for (int which = 0; which < RegularOrder::count; ++which) {
        const RegularOrder order = RegularOrder::numbered(which, range.global);
        // Two parts of any matrix are apart in most rows.
        found.apart = found.apart || (!order.by_components && sums.apart[which] == sums.coupled);
        const bool whole = sums.whole[which] > 0.5 * sums.coupled;
        const bool elastic = order.size <= 3 && mostly_balanced(sums.balanced[which], sums.coupled);
        if (elastic ? sums.balanced[which] <= most_balanced : !whole || (found.elastic && order.size <= 3)) continue;
        found.order = order;
        found.elastic = elastic;
        found.whole = whole;
        found.certain = sums.whole[which] == sums.coupled;
        most_balanced = elastic ? sums.balanced[which] : most_balanced;
    }
    return found;
}

}  // namespace krylith::solid
