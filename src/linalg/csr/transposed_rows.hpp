#pragma once

#include "device/matrix_view.hpp"
#include "linalg/csr/local_csr.hpp"

namespace krylith {

/// Collective. From each rank's rows of a square A, the same rows of op(A). They are sorted, and repeated entries stay
/// apart and in their order. A bad entry is refused by its row and column in A. With Op::none it does nothing.
template <class T>
DeviceCsr<T> transposed_rows(const Context& context, DeviceCsr<T> rows, Op op);

}  // namespace krylith
