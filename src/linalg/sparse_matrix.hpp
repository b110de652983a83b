#pragma once

#include <memory>

#include "core/host_blocks.hpp"
#include "linalg/local_csr.hpp"
#include "linalg/matrix.hpp"
#include "linalg/sparse_rows.hpp"

namespace krylith {

/// A square sparse matrix whose rows are spread over the ranks, in rank order.
template <Scalar T>
class SparseMatrix : public Matrix<T> {
public:
    /// Collective. Checks the entries, sums repeated ones and converts to the device format, all on the device.
    static std::unique_ptr<SparseMatrix> build(const Context& context, DeviceCsr<T> csr);

    /// This rank's nonzeros, in the user's units. Waits.
    [[nodiscard]] virtual CsrBlock<T> download() const = 0;

    /// For preconditioners: this rank's rows as they are stored, and how they relate to those of the others.
    [[nodiscard]] virtual const SlicedMatrix<T>& local() const = 0;
    [[nodiscard]] virtual const Distribution& distribution() const = 0;

protected:
    using Matrix<T>::Matrix;
};

}  // namespace krylith
