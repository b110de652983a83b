#pragma once

// The part of a dense block that one thread sums in a product of sparse matrices of blocks.

#include "precond/solid/small_matrix.hpp"

namespace krylith::solid {

/// Stands for the blocks of a prolongator: the unknowns of a node by the near-null vectors. A kernel that knows them
/// keeps its sums in registers, and has all loads of a term under way at once. 0 means known only at run time.
template <int Size, int Width>
struct BlockShape {
    static constexpr int most_size = Size > 0 ? Size : widest;
    static constexpr int most_width = Width > 0 ? Width : widest;
    /// The columns of a tile. Wider ones share the loads of the left block, and narrower ones let more threads run.
    static constexpr int columns = Width == 0 ? 1 : Size == widest ? 2 : 3;

    KRYLITH_HD static int size(int given) { return Size > 0 ? Size : given; }
    KRYLITH_HD static int width(int given) { return Width > 0 ? Width : given; }
};

/// Calls work(BlockShape). Bodies in space and in the plane, and their coarse levels, have kernels of their own.
template <class Work>
void with_block_shape(int size, int width, const Work& work) {
    if (size == 3 && width == 6) return work(BlockShape<3, 6>());
    if (size == 6 && width == 6) return work(BlockShape<6, 6>());
    if (size == 2 && width == 3) return work(BlockShape<2, 3>());
    if (size == 3 && width == 3) return work(BlockShape<3, 3>());
    work(BlockShape<0, 0>());
}

/// Adjacent columns of a block.
template <class T, class Shape, int MostRows, int Columns>
struct BlockTile {
    T sums[MostRows][Columns] = {};

    /// Adds the product of `rows` by `size` values with `size` by `Columns`. The strides are those of their rows. If
    /// `Columns` is even, each right row starts at an even place, and is read in pairs.
    KRYLITH_HD void add_product(const T* left, int left_stride, const T* right, int right_stride, int rows, int size) {
        constexpr std::size_t alignment = Columns % 2 == 0 ? 2 * sizeof(double) : alignof(T);
        T factors[Shape::most_size][Columns];
        for (int c = 0; c < Shape::most_size; ++c) {
            const auto* line = static_cast<const T*>(__builtin_assume_aligned(right + c * right_stride, alignment));
            for (int j = 0; j < Columns; ++j) factors[c][j] = c < size ? line[j] : T{0};
        }
        for (int r = 0; r < MostRows; ++r) {
            for (int c = 0; c < Shape::most_size; ++c) {
                const T value = r < rows && c < size ? left[r * left_stride + c] : T{0};
                for (int j = 0; j < Columns; ++j) sums[r][j] += value * factors[c][j];
            }
        }
    }
};

}  // namespace krylith::solid
