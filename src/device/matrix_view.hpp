#pragma once

#include <algorithm>
#include <cstddef>

#include "core/scalar.hpp"

namespace krylith {

/// What a product does to an operand first.
enum class Op { none, transpose, adjoint };

/// A dense matrix in someone else's memory, column by column.
template <class T>
struct MatrixView {
    T* data = nullptr;
    Index rows = 0;
    Index columns = 0;
    Index stride = 0;

    /// Without gaps between its columns.
    static MatrixView packed(T* memory, Index row_count, Index column_count) {
        return {memory, row_count, column_count, row_count};
    }

    KRYLITH_HD T& operator()(Index i, Index j) const { return data[i + j * stride]; }
    [[nodiscard]] Index size() const { return rows * columns; }

    [[nodiscard]] MatrixView part(Index top, Index left, Index row_count, Index column_count) const {
        return {row_count * column_count == 0 ? nullptr : &(*this)(top, left), row_count, column_count, stride};
    }
    [[nodiscard]] MatrixView row_range(Index first, Index end) const { return part(first, 0, end - first, columns); }
    [[nodiscard]] MatrixView column_range(Index first, Index end) const { return part(0, first, rows, end - first); }
};

/// A stride that aligns columns for tensor cores and keeps long ones out of each other's cache sets.
inline Index padded_stride(Index rows) {
    return rows < 256 ? ceil_divide<Index>(rows, 4) * 4 : (ceil_divide<Index>(rows, 32) | 1) * 32;
}

/// A view whose scalar type is known at run time, as virtual functions and NVIDIA's libraries take it.
struct AnyMatrix {
    void* data;
    Index rows;
    Index columns;
    Index stride;
    bool single;
    bool complex;

    template <Scalar T>
    AnyMatrix(MatrixView<T> view)  // NOLINT(google-explicit-constructor)
        : data(view.data),
          rows(view.rows),
          columns(view.columns),
          stride(std::max({Index{1}, view.rows, view.stride})),
          single(is_single<T>),
          complex(is_complex<T>) {}

    [[nodiscard]] bool empty() const { return rows == 0 || columns == 0; }
    [[nodiscard]] Index entry_bytes() const { return Index{single ? 4 : 8} * (complex ? 2 : 1); }
    [[nodiscard]] Index column_bytes() const { return rows * entry_bytes(); }
    [[nodiscard]] Index stride_bytes() const { return stride * entry_bytes(); }
    [[nodiscard]] char* column(Index j) const { return static_cast<char*>(data) + j * stride_bytes(); }

    /// Calls `work` with the typed view.
    template <class Work>
    void visit(const Work& work) const {
        if (complex) {
            single ? work(as<ComplexFloat>()) : work(as<ComplexDouble>());
        } else {
            single ? work(as<float>()) : work(as<double>());
        }
    }

    template <Scalar T>
    [[nodiscard]] MatrixView<T> as() const {
        return {static_cast<T*>(data), rows, columns, stride};
    }
};

/// The one of four functions that is meant for T, in the order of BLAS's letters s, d, c and z.
template <Scalar T, class S, class D, class C, class Z>
constexpr auto for_scalar(S s, D d, C c, Z z) {
    if constexpr (std::same_as<T, float>) {
        return s;
    } else if constexpr (std::same_as<T, double>) {
        return d;
    } else if constexpr (std::same_as<T, ComplexFloat>) {
        return c;
    } else {
        return z;
    }
}

}  // namespace krylith
