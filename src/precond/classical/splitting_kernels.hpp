#pragma once

#include <cstdint>

#include "precond/classical/strength_kernels.hpp"

namespace krylith::classical {

/// Between these two lie the priorities of the unknowns that are still undecided.
using State = std::uint32_t;
inline constexpr State fine = 0;
inline constexpr State coarse = ~State{0};

/// Over rows. A priority is the number of dependants, above random bits that no partition changes.
struct DrawPriorities {
    const Index* offsets;  ///< of the strong couplings
    const double* shares;
    const int* dependants;
    Index first_row;
    State* states;

    KRYLITH_HD void operator()(Index row) const {
        constexpr int most_counted = 1000;
        const int count = dependants[row];
        const State priority = static_cast<State>(count < most_counted ? count + 1 : most_counted) << 22U |
                               static_cast<State>(scramble(first_row + row) >> 42U);
        states[row] = count < 0 || shares[row] == never_interpolated   ? coarse
                      : count == 0 || offsets[row + 1] == offsets[row] ? fine
                                                                       : priority;
    }
};

/// Over rows. An unknown that depends on a coarse one is fine. Otherwise it is coarse, once none that it depends on has
/// a higher priority.
struct Decide {
    using Sums = double;
    CsrView<double> graph;
    double least_weight;
    const State* before;
    State* after;

    KRYLITH_HD void operator()(Index row, Sums& undecided) const {
        State state = before[row];
        if (state != fine && state != coarse) {
            State highest = state;
            for (Index k = graph.offsets[row], end = graph.offsets[row + 1]; k < end; ++k) {
                const State other = before[graph.columns[k]];
                highest = other > highest && graph.values[k] >= least_weight ? other : highest;
            }
            state = highest == coarse ? fine : highest == state ? coarse : state;
            undecided += state != fine && state != coarse ? 1 : 0;
        }
        after[row] = state;
    }
};

struct MarkCoarse {
    const State* states;
    Index* marks;
    KRYLITH_HD void operator()(Index row) const { marks[row] = states[row] == coarse ? 1 : 0; }
};

}  // namespace krylith::classical
