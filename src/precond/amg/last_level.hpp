#pragma once

#include "linalg/csr/local_csr.hpp"

namespace krylith::amg {

/// The most rows that are inverted outright.
inline constexpr Index most_direct_rows = 160;

/// The inverse of a small matrix without ghosts, as full rows; the pseudo-inverse if it is singular.
/// `weights` are those of its sweep, which equilibrate it; a row without one is left out. `noise` is empty, or has
/// for each row a size that rounding may have left of a null vector, beyond that of double precision.
template <class T>
LocalCsr<T> invert(Device& device, const LocalCsr<T>& a, const Buffer<T>& weights,
                   const std::vector<double>& noise = {});

}  // namespace krylith::amg
