#include "linalg/distributed/distributed_csr.hpp"

#include "krylov/lanczos.hpp"
#include "precond/amg/product.hpp"
#include "support/systems.hpp"

namespace krylith::test {
namespace {

template <class T>
class DistributedAlgebra : public testing::Test {
protected:
    static constexpr Index n = 150;

    /// In the user's units.
    static DistributedCsr<T> spread(const TestMatrix<T>& a) {
        const System<T> system = a.on_device();
        auto csr = DistributedCsr<T>::of(dynamic_cast<SparseMatrix<T>&>(system.matrix()));
        const Buffer<double> unit(context().device(),
                                  std::vector(csr.rows().count, std::ldexp(1.0, system.matrix().exponent())));
        scale_rows(csr, unit.data());
        return csr;
    }

    /// The whole of a x.
    static std::vector<T> times(const DistributedCsr<T>& a, const std::vector<T>& x) {
        const RowRange own = a.columns.range;
        const Buffer<T> from(context().device(), std::span(x).subspan(own.first, own.count));
        const Buffer<T> to(context().device(), a.rows().count);
        amg::Product<T>{a}(from.data(), to.data());
        std::vector<T> y(a.rows().global, T{0});
        std::ranges::copy(to.download(), y.begin() + a.rows().first);
        world().sum_each(std::span(reinterpret_cast<double*>(y.data()), y.size() * sizeof(T) / sizeof(double)));
        return y;
    }

    /// Every `step`th of all rows.
    static Selection every(const DistributedCsr<T>& a, Index step) {
        std::vector<Index> marks;
        for (Index i = 0; i <= a.rows().count; ++i) marks.push_back((a.rows().first + i) % step == 0 ? 1 : 0);
        return Selection::of(a.workers, {context().device(), marks});
    }

    TestMatrix<T> a_ = TestMatrix<T>::irregular(n);
    TestMatrix<T> b_ = TestMatrix<T>::tridiagonal(n, T{-1}, T{3}, T{0.5});
    std::vector<T> x_ = random_vector<T>(n, 1);
};
TYPED_TEST_SUITE(DistributedAlgebra, WideScalars);

TYPED_TEST(DistributedAlgebra, ProductsAndSumsActAsTheirPartsDo) {
    const auto a = this->spread(this->a_);
    const auto b = this->spread(this->b_);
    const auto ax = this->a_.multiply(this->x_);
    auto bx = this->b_.multiply(this->x_);
    EXPECT_LE(relative_difference(this->times(product(a, b), this->x_), this->a_.multiply(bx)), 1e-13);
    EXPECT_LE(relative_difference(this->times(product(a, b, a), this->x_), this->a_.multiply(this->b_.multiply(ax))),
              1e-13);
    for (std::size_t i = 0; i < bx.size(); ++i) bx[i] = 2.0 * ax[i] - 0.5 * bx[i];
    EXPECT_LE(relative_difference(this->times(sum(2, a, -0.5, b), this->x_), bx), 1e-13);
}

// A GPU makes the usual rows of a large product in one way, and the long ones in another.
TYPED_TEST(DistributedAlgebra, ALargeProductWithAFewLongRowsIsRightAndRepeatable) {
    using T = TypeParam;
    constexpr Index rows = 12'000;
    TestMatrix<T> a = TestMatrix<T>::tridiagonal(rows, T{-1}, T{3}, T{0.5});
    const std::vector<T> x = random_vector<T>(rows, 2);
    for (Index row = 0; row < rows; ++row) {
        const Index more = row % 3001 == 7 ? 700 : row % 997 == 5 ? 40 : row % 4;
        for (Index k = 0; k < more; ++k) a.rows[row].emplace_back((row + 3 + 11 * k) % rows, x[k]);
    }
    const auto spread = this->spread(a);
    const auto square = product(spread, spread);
    EXPECT_LE(relative_difference(this->times(square, x), a.multiply(a.multiply(x))), 1e-13);
    EXPECT_EQ(product(spread, spread).local.values.download(), square.local.values.download());
}

TYPED_TEST(DistributedAlgebra, TheAdjointOfABlockHasItsEntries) {
    using T = TypeParam;
    const auto a = this->spread(this->a_);
    const auto adjoint = transposed(block_of(a, this->every(a, 2), this->every(a, 3)), true);
    std::vector<T> wanted(this->n / 3, T{0});
    for (Index row = 0; row < this->n; row += 2) {
        for (const auto& [column, value] : this->a_.rows[row]) {
            if (column % 3 == 0) wanted[column / 3] += conjugate(value) * this->x_[row / 2];
        }
    }
    EXPECT_LE(relative_difference(this->times(adjoint, this->x_), wanted), 1e-13);
}

TYPED_TEST(DistributedAlgebra, ScalingAColumnScalesItsUnknown) {
    using T = TypeParam;
    auto a = this->spread(this->a_);
    scale_columns(a, Buffer<T>(context().device(), local_part(this->x_)).data());
    EXPECT_LE(relative_difference(this->times(a, std::vector<T>(this->n, T{1})), this->a_.multiply(this->x_)), 1e-13);
}

TYPED_TEST(DistributedAlgebra, ThinningKeepsTheSumsOfRows) {
    using T = TypeParam;
    const auto b = this->spread(this->b_);
    const std::vector<T> ones(this->n, T{1});
    for (const bool square : {false, true}) {
        const auto thin = thinned(b, 0.6, square, true);
        EXPECT_EQ(thin.entries(), square ? 2 * this->n : this->n);
        EXPECT_LE(relative_difference(this->times(thin, ones), this->b_.multiply(ones)), 1e-13);
    }
    EXPECT_EQ(joined(b.diagonal().download()), std::vector<T>(this->n, T{3}));
}

TYPED_TEST(DistributedAlgebra, LanczosFindsBothEndsOfASpectrumOfEitherSign) {
    using T = TypeParam;
    for (const double sign : {1.0, -1.0}) {
        const auto a = this->spread(TestMatrix<T>::tridiagonal(this->n, T{-sign}, T{4 * sign}, T{-sign}));
        amg::Product<T> by_a(a);
        amg::Product<T> by_m(this->spread(TestMatrix<T>::tridiagonal(this->n, T{0}, T{sign / 2}, T{0})));
        const RitzRange found = lanczos<T>(
            a.workers, a.rows(), [&](const T* x, T* y) { by_a(x, y); }, [&](const T* x, T* y) { by_m(x, y); }, 20);
        EXPECT_NEAR(found.least, 1.02, 0.02);
        EXPECT_NEAR(found.greatest, 2.98, 0.02);
    }
}

}  // namespace
}  // namespace krylith::test
