#pragma once

#include "device/kernel.hpp"

namespace krylith::classical {

/// The places of the largest among the sizes that are offered, in the order of their offers. Of equals the first stay.
template <int Most>
struct Largest {
    int wanted;
    int count = 0;
    int places[Most] = {};
    double sizes[Most] = {};
    int least = 0;

    KRYLITH_HD explicit Largest(int at_most) : wanted(at_most) {}

    KRYLITH_HD void offer(Index place, double size) {
        if (count == wanted) {
            if (!(size > sizes[least])) return;
            --count;
            for (int j = least; j < count; ++j) {
                places[j] = places[j + 1];
                sizes[j] = sizes[j + 1];
            }
        }
        places[count] = static_cast<int>(place);
        sizes[count++] = size;
        if (count < wanted) return;
        least = 0;
        for (int j = 1; j < count; ++j) least = sizes[j] <= sizes[least] ? j : least;
    }
};

}  // namespace krylith::classical
