#pragma once

#include <span>
#include <vector>

#include "comm/context.hpp"

namespace krylith {

/// Eigenpairs as in RitzPairs, but for the lengths of the vectors.
template <Scalar T>
struct PairsView {
    std::span<const ComplexDouble> values;
    Block<T> vectors;
};

/// Collective. The condition 1 / |yᴴx| of each of the `right` pairs of an operator, where x and y have unit length and
/// y is from the pairs of its `adjoint`. Values count as the same within their `accuracies`, and the y of a repeated
/// one are the basis that is dual to its x. It is 0 where the adjoint's pairs lack that value, or copies of it.
template <Scalar T>
std::vector<double> conditions_of(const Context& context, PairsView<T> right, PairsView<T> adjoint,
                                  std::span<const double> accuracies);

}  // namespace krylith
