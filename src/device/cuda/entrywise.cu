#include <cstdint>

#include "device/cuda/entrywise.hpp"
#include "device/cuda/launch_entries.cuh"

namespace krylith::cuda {
namespace {

template <class T>
struct Scale {
    MatrixView<T> matrix;
    T factor;

    __device__ void operator()(Index i, Index j) const { matrix(i, j) = factor == T(0) ? T(0) : factor * matrix(i, j); }
};

template <class Word>
struct CopyWords {
    MatrixView<Word> to;
    MatrixView<Word> from;

    __device__ void operator()(Index i, Index j) const { __stcs(&to(i, j), __ldcs(&from(i, j))); }
};

/// Copies in the widest of the words that divides all addresses.
template <class Word, class... Narrower>
void copy_words(cudaStream_t stream, const AnyMatrix& to, const AnyMatrix& from) {
    constexpr Index size = sizeof(Word);
    if constexpr (sizeof...(Narrower) > 0) {
        const auto bits = [](const AnyMatrix& matrix) {
            return reinterpret_cast<std::intptr_t>(matrix.data) | matrix.stride_bytes() | matrix.column_bytes();
        };
        if ((bits(to) | bits(from)) % size != 0) return copy_words<Narrower...>(stream, to, from);
    }
    const Index rows = to.column_bytes() / size;
    const auto words = [&](const AnyMatrix& matrix) {
        return MatrixView<Word>{static_cast<Word*>(matrix.data), rows, to.columns, matrix.stride_bytes() / size};
    };
    launch_entries(stream, rows, to.columns, CopyWords<Word>{words(to), words(from)});
}

}  // namespace

void scale(cudaStream_t stream, AnyMatrix matrix, ComplexDouble factor) {
    matrix.visit([&]<class T>(MatrixView<T> typed) {
        launch_entries(stream, typed.rows, typed.columns, Scale<T>{typed, from_parts<T>(factor.re, factor.im)});
    });
}

void copy_columns(cudaStream_t stream, AnyMatrix to, AnyMatrix from) { copy_words<int4, int2, int>(stream, to, from); }

}  // namespace krylith::cuda
