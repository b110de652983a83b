#pragma once

#include <array>
#include <limits>

#include "device/sell.hpp"
#include "linalg/csr/import_kernels.hpp"
#include "linalg/csr/local_csr.hpp"

namespace krylith {

inline constexpr Index most_local_columns = std::numeric_limits<LocalIndex>::max() - slice_rows;

/// Tells one rank's offsets and columns from others, whatever their width and base.
using PatternHash = std::array<IndexHash, 2>;

template <class T>
struct TakenCsr {
    DeviceCsr<T> csr;
    PatternHash pattern{};
};

/// Collective. Copies a caller's rows to the device, from host memory or from the device's own, and checks the offsets
/// and the lengths there. I has 32 or 64 bits, and counts from `base`. `values` need not be aligned as T.
template <class T, class I>
TakenCsr<T> take_csr(const Context& context, std::span<const I> offsets, std::span<const I> columns, const void* values,
                     Index value_count, int base);

/// Collective. Refuses columns out of range and values that are not finite, as `localise` does, and gives its exponent.
template <class T>
int check_entries(const Context& context, RowRange range, const DeviceCsr<T>& csr);

/// Its values have yet to be divided by 2^lacking, which a pass that copies them does for nothing.
template <class T>
struct Unscaled : Localised<T> {
    int lacking = 0;
};

/// Collective. `localise` without its pass over the values, where that can wait.
template <class T>
Unscaled<T> localise_unscaled(const Context& context, RowRange range, DeviceCsr<T> csr);

}  // namespace krylith
