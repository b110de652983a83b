// OpenMP shares out the rows, and serial BLAS multiplies tiles that fit in the cache.
#include <vector>

#include "device/cpu/blas_threads.hpp"
#include "device/cpu/launch.hpp"

namespace krylith::cpu {
namespace {

constexpr Index tile_rows = 1024;

/// c = alpha op(a) b + beta c, where op is the identity or the adjoint.
template <class T>
void multiply(bool adjoint, double alpha, Block<T> a, const T* b, Index b_stride, double beta, Block<T> c) {
    const CBLAS_TRANSPOSE op = !adjoint ? CblasNoTrans : is_complex<T> ? CblasConjTrans : CblasTrans;
    const auto rows = static_cast<int>(a.rows);
    const auto lda = static_cast<int>(a.stride);
    const auto ldb = static_cast<int>(b_stride);
    const auto ldc = static_cast<int>(c.stride);
    const int m = adjoint ? a.columns : rows;
    const int k = adjoint ? rows : a.columns;
    if constexpr (is_complex<T>) {
        const T alpha_z = alpha;
        const T beta_z = beta;
        if (c.columns == 1) {
            return cblas_zgemv(CblasColMajor, op, rows, a.columns, &alpha_z, a.data, lda, b, 1, &beta_z, c.data, 1);
        }
        cblas_zgemm(CblasColMajor, op, CblasNoTrans, m, c.columns, k, &alpha_z, a.data, lda, b, ldb, &beta_z, c.data,
                    ldc);
    } else {
        if (c.columns == 1) {
            return cblas_dgemv(CblasColMajor, op, rows, a.columns, alpha, a.data, lda, b, 1, beta, c.data, 1);
        }
        cblas_dgemm(CblasColMajor, op, CblasNoTrans, m, c.columns, k, alpha, a.data, lda, b, ldb, beta, c.data, ldc);
    }
}

/// A thread's own room for a tile. It keeps its memory, so that iterations allocate nothing.
template <class T, int Slot>
Block<T> scratch(Index rows, int columns) {
    thread_local std::vector<T> room;
    room.resize(std::max<std::size_t>(room.size(), rows * columns));
    return {room.data(), rows, columns, rows};
}

template <class From, class To>
void convert(Block<From> from, Block<To> to) {
    for (int j = 0; j < from.columns; ++j) {
        std::transform(from.column(j), from.column(j) + from.rows, to.column(j),
                       [](From value) { return static_cast<To>(value); });
    }
}

template <class S>
Block<S> rows_of(Block<S> block, Index first, Index rows) {
    return {block.data + first, rows, block.columns, block.stride};
}

/// Some rows of a block, in double precision.
template <int Slot, class S>
Block<Wide<S>> wide_tile(Block<S> block, Index first, Index rows) {
    if constexpr (is_single<S>) {
        const auto tile = scratch<Wide<S>, Slot>(rows, block.columns);
        convert(rows_of(block, first, rows), tile);
        return tile;
    } else {
        return rows_of(block, first, rows);
    }
}

/// Calls work(piece, first, rows) for each tile.
template <class Work>
void visit_tiles(Threads threads, const Pieces& pieces, const Work& work) {
    const BlasThreads serial(1, threads.count);
    pieces.visit(threads, [&](int piece, Index first, Index end) {
        for (; first < end; first += tile_rows) work(piece, first, std::min(tile_rows, end - first));
    });
}

}  // namespace

template <class S>
void launch_inner_products(Threads threads, const int* skip, Block<S> a, Block<S> b, Wide<S>* products) {
    using T = Wide<S>;
    if (skipped(skip)) return;
    const Index size = Index{a.columns} * b.columns;
    // A piece is at least as tall as the product is large, which bounds the memory of the partial sums.
    const Pieces pieces(a.rows, tile_rows * ceil_divide(size, tile_rows));
    const Block<T> partial = scratch<T, 2>(size, pieces.count());
    std::fill_n(partial.data, size * partial.columns, T{0});
    visit_tiles(threads, pieces, [&](int piece, Index first, Index rows) {
        const Block<T> right = wide_tile<1>(b, first, rows);
        multiply(true, 1, wide_tile<0>(a, first, rows), right.data, right.stride, 1,
                 Block<T>{partial.column(piece), a.columns, b.columns, a.columns});
    });
    std::fill_n(products, size, T{0});
    for (int piece = 0; piece < partial.columns; ++piece) {
        for (Index i = 0; i < size; ++i) products[i] += partial(i, piece);
    }
}

template <class S>
void launch_subtract_columns(Threads threads, const int* skip, Block<S> a, const Wide<S>* weights, S* w) {
    if (skipped(skip)) return;
    const Block<S> target{w, a.rows, 1, a.stride};
    visit_tiles(threads, Pieces(a.rows, tile_rows), [&](int /*piece*/, Index first, Index rows) {
        const auto tile = wide_tile<1>(target, first, rows);
        multiply(false, -1, wide_tile<0>(a, first, rows), weights, a.columns, 1, tile);
        if constexpr (is_single<S>) convert(tile, rows_of(target, first, rows));
    });
}

template <class S>
void launch_combine_columns(Threads threads, const int* skip, Block<S> a, const Wide<S>* weights, Block<S> out) {
    if (skipped(skip)) return;
    visit_tiles(threads, Pieces(a.rows, tile_rows), [&](int /*piece*/, Index first, Index rows) {
        const auto tile = scratch<Wide<S>, 1>(rows, out.columns);
        std::fill_n(tile.data, rows * out.columns, Wide<S>{0});
        multiply(false, 1, wide_tile<0>(a, first, rows), weights, a.columns, 1, tile);
        convert(tile, rows_of(out, first, rows));
    });
}

#define INSTANTIATE(S)                                                                        \
    template void launch_inner_products(Threads, const int*, Block<S>, Block<S>, Wide<S>*);   \
    template void launch_subtract_columns(Threads, const int*, Block<S>, const Wide<S>*, S*); \
    template void launch_combine_columns(Threads, const int*, Block<S>, const Wide<S>*, Block<S>);
KRYLITH_FOR_ALL_SCALARS(INSTANTIATE)

}  // namespace krylith::cpu
