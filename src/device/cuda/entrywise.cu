#include <cstdint>

#include "device/cuda/entrywise.hpp"
#include "device/cuda/launch_entries.cuh"
#include "device/in_batches.hpp"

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

constexpr int background_blocks = 16;
constexpr int background_threads = 512;

template <class Word>
__global__ void __launch_bounds__(background_threads) copy_by_few(MatrixView<Word> to, MatrixView<Word> from) {
    for (Index j = blockIdx.x; j < to.columns; j += background_blocks) {
        in_batches<4>(
            Index{threadIdx.x}, to.rows, background_threads, [&](Index i) { return __ldcs(&from(i, j)); },
            [&](Index i, Word word) { __stcs(&to(i, j), word); });
    }
}

/// Copies in the widest of the words that divides all addresses.
template <class Word, class... Narrower>
void copy_words(cudaStream_t stream, const AnyMatrix& to, const AnyMatrix& from, Pace pace) {
    constexpr Index size = sizeof(Word);
    if constexpr (sizeof...(Narrower) > 0) {
        const auto bits = [](const AnyMatrix& matrix) {
            return reinterpret_cast<std::intptr_t>(matrix.data) | matrix.stride_bytes() | matrix.column_bytes();
        };
        if ((bits(to) | bits(from)) % size != 0) return copy_words<Narrower...>(stream, to, from, pace);
    }
    const Index rows = to.column_bytes() / size;
    const auto words = [&](const AnyMatrix& matrix) {
        return MatrixView<Word>{static_cast<Word*>(matrix.data), rows, to.columns, matrix.stride_bytes() / size};
    };
    if (pace == Pace::full) return launch_entries(stream, rows, to.columns, CopyWords<Word>{words(to), words(from)});
    copy_by_few<<<background_blocks, background_threads, 0, stream>>>(words(to), words(from));
    check(cudaGetLastError(), "launching a copy");
}

}  // namespace

void scale(cudaStream_t stream, AnyMatrix matrix, ComplexDouble factor) {
    matrix.visit([&]<class T>(MatrixView<T> typed) {
        launch_entries(stream, typed.rows, typed.columns, Scale<T>{typed, from_parts<T>(factor.re, factor.im)});
    });
}

void copy_columns(cudaStream_t stream, AnyMatrix to, AnyMatrix from, Pace pace) {
    copy_words<int4, int2, int>(stream, to, from, pace);
}

}  // namespace krylith::cuda
