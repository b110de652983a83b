#pragma once

// A dense matrix or a small operator as a sparse one, for what needs its entries. Both functions are collective.

#include "linalg/dense/dense_matrix.hpp"
#include "linalg/distributed/make_rows.hpp"
#include "strategy/transform_kernels.hpp"

namespace krylith {

/// Up to so many rows, the products that show an operator's entries are fewer than those of the inner solves.
inline constexpr Index most_rows_to_probe = 2000;
/// Gathered and factored, an entry is held about so many times.
inline constexpr double copies_of_an_entry = 10;

template <Scalar T>
bool may_copy(const Matrix<T>* matrix) {
    if (matrix == nullptr || dynamic_cast<const SparseMatrix<T>*>(matrix) != nullptr) return true;
    const Context& context = matrix->context();
    const auto rows = static_cast<double>(matrix->range().global);
    if (dynamic_cast<const DenseMatrix<T>*>(matrix) == nullptr) return rows <= most_rows_to_probe;
    return context.ranks().all(copies_of_an_entry * rows * rows * sizeof(T) <
                               static_cast<double>(context.device().free_bytes()));
}

/// With its stored values for the user's. All but a sparse one are multiplied by the identity.
template <Scalar T>
std::shared_ptr<Matrix<T>> sparse_copy(Matrix<T>& a) {
    if (const auto* sparse = dynamic_cast<const SparseMatrix<T>*>(&a))
        return DistributedCsr<T>::of(*sparse).to_matrix();
    constexpr int panel = 256;
    const Workers workers(a.context());
    const int columns = static_cast<int>(a.range().global);
    const Vectors<T> entries = workers.vectors<T>(a.rows(), columns);
    const Vectors<T> identity = workers.vectors<T>(a.rows(), panel);
    auto* dense = dynamic_cast<DenseMatrix<T>*>(&a);
    for (int first = 0; first < columns; first += panel) {
        const Block<T> x = identity.part(0, std::min(panel, columns - first));
        workers.device().run(x.rows, transform::UnitColumns<T>{x, first - a.range().first});
        if (dense != nullptr) dense->apply(x, entries.part(first, x.columns));
        for (int j = 0; j < x.columns && dense == nullptr; ++j) a.apply(x.column(j), entries.column(first + j));
    }
    const RowPartition rows = workers.partition(a.rows());
    return make_rows<T>(workers, rows, rows, transform::DenseRows<T>{entries.block()}).to_matrix();
}

}  // namespace krylith
