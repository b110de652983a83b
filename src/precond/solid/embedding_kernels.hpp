#pragma once

#include "precond/solid/nodes_kernels.hpp"

namespace krylith::solid {

/// Over rows: counts those that do not lie in whole nodes.
struct CountStrays {
    using Sums = double;
    const Unknown* unknowns;
    int size;
    Index rows;

    KRYLITH_HD void operator()(Index row, Sums& strays) const {
        const Index place = row % size;
        const bool fits =
            rows % size == 0 && unknowns[row].component == place && unknowns[row].node == unknowns[row - place].node;
        strays += fits ? 0 : 1;
    }
};

struct RowsToNodes {
    const Unknown* unknowns;
    KRYLITH_HD void operator()(Index row, Emit<double>& emit) const { emit(unknowns[row].node, 1); }
};

/// Over rows: the one with its node's lowest component leads, and gives the node its rank and its place.
struct FindLeaders {
    CsrView<double> mates;
    const Unknown* unknowns;
    LocalIndex* leaders;
    Index* leads;

    KRYLITH_HD void operator()(Index row) const {
        auto leader = static_cast<LocalIndex>(row);
        for (Index k = mates.offsets[row]; k < mates.offsets[row + 1]; ++k) {
            if (unknowns[mates.columns[k]].component < unknowns[leader].component) leader = mates.columns[k];
        }
        leaders[row] = leader;
        leads[row] = leader == row ? 1 : 0;
    }
};

template <class T>
struct EmbeddingRows {
    const Unknown* unknowns;
    const LocalIndex* leaders;
    const LocalIndex* numbers;  ///< of the leaders' nodes
    int size;

    KRYLITH_HD void operator()(Index row, Emit<T>& emit) const {
        emit(Index{numbers[leaders[row]]} * size + unknowns[row].component, T{1});
    }
};

}  // namespace krylith::solid
