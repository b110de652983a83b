#pragma once

#include <vector>

#include "core/scalar.hpp"

namespace krylith {

/// Scales a vector in host memory to unit length, and returns the length that it had.
template <Scalar T>
double normalise(std::vector<T>& x) {
    double sum = 0;
    for (const T entry : x) sum += squared(entry);
    const double length = std::sqrt(sum);
    for (T& entry : x) entry = entry / length;
    return length;
}

}  // namespace krylith
