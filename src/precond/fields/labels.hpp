#pragma once

#include "core/errors.hpp"
#include "linalg/distributed/workers.hpp"
#include "precond/fields/kernels.hpp"

namespace krylith::fields {

/// Collective. The highest of the labels, in device memory. Refuses any that names no field.
template <Scalar T>
int highest_label(const Workers& workers, const T* labels, Index rows) {
    const auto found = workers.reduce(rows, InspectLabels<T>{labels});
    if (found.wrong > 0) refuse("the fields must be whole numbers from 0 to {}", most - 1);
    return static_cast<int>(found.highest);
}

}  // namespace krylith::fields
