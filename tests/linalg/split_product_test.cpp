#include <gtest/gtest.h>

#include "linalg/dense_support.hpp"

namespace krylith::test {
namespace {

/// The error of c - 1.5 op(a) op(b) along a random vector, in units of the rounding that such sums may suffer. The
/// product is large enough for a GPU to split its factors, whose entries have the given sizes.
template <class T>
double error(Arithmetic arithmetic, Op op_a, Op op_b, float a_size, float b_size) {
    constexpr Index m = 1501;
    constexpr Index n = 1403;
    constexpr Index k = 261;
    const auto random = [](Index rows, Index columns, Op op, float size) {
        auto matrix = op == Op::none ? Whole<T>::random(rows, columns, rows) : Whole<T>::random(columns, rows, rows);
        for (T& entry : matrix.values) entry = entry * size;
        return matrix;
    };
    const Whole<T> a = random(m, k, op_a, a_size);
    const Whole<T> b = random(k, n, op_b, b_size);
    const Whole<T> c = random(m, n, Op::none, a_size * b_size);
    Device& device = context().device();
    const std::array<Buffer<T>, 3> memory{{{device, a.values}, {device, b.values}, {device, c.values}}};
    const auto result = MatrixView<T>::packed(memory[2].data(), m, n);
    Stream::make(device, Stream::Kind::main)
        ->multiply({MatrixView<T>::packed(memory[0].data(), a.rows, a.columns),
                    MatrixView<T>::packed(memory[1].data(), b.rows, b.columns), result, -1.5, 1, op_a, op_b,
                    arithmetic});

    const auto probe = Whole<T>::random(n, 1, 7);
    const Whole<T> update = product(a, op_a, product(b, op_b, probe, Op::none), Op::none);
    Whole<T> expected = product(c, Op::none, probe, Op::none);
    for (Index i = 0; i < m; ++i) expected(i, 0) -= 1.5F * update(i, 0);
    return largest_difference(product(fetch(device, result), Op::none, probe, Op::none), expected) /
           (epsilon<T> * a_size * b_size * k * std::sqrt(n));
}

TEST(Stream, SplitFactorsKeepSinglePrecisionAtAnyScale) {
    for (const Arithmetic arithmetic : {Arithmetic::split_tf32, Arithmetic::split_half}) {
        EXPECT_LE(error<float>(arithmetic, Op::none, Op::none, 1e-12F, 1e20F), 4);
        EXPECT_LE(error<float>(arithmetic, Op::transpose, Op::transpose, 1e6F, 1e-9F), 4);
        EXPECT_LE(error<ComplexFloat>(arithmetic, Op::none, Op::adjoint, 1, 1e-9F), 8);
        EXPECT_LE(error<ComplexFloat>(arithmetic, Op::adjoint, Op::none, 1e9F, 1), 8);
    }
}

}  // namespace
}  // namespace krylith::test
