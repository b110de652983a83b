#pragma once

#include "linalg/sell/sell_matrix.hpp"

namespace krylith {

/// An operator that is nothing but products with a SELL matrix, for kernels that make those themselves.
template <Scalar S>
class StoredInSlices {
public:
    [[nodiscard]] virtual const SellMatrix<S>& slices() const = 0;

protected:
    ~StoredInSlices() = default;
};

}  // namespace krylith
