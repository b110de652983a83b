#include <gmock/gmock.h>

#include <krylith/dense.hpp>

#include "linalg/dense_support.hpp"
#include "partition/row_partition.hpp"
#include "strategy/dense_lu_solver.hpp"
#include "strategy/iterative_solve.hpp"

namespace krylith::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

struct Solved {
    Report report;
    double residual;            ///< the largest entry of b - A x over that of b, recomputed here
    std::vector<double> parts;  ///< of x, real and imaginary
};

template <class T>
Solved solve(const Whole<T>& a, const Whole<T>& b, const Options& options) {
    const Index n = a.rows;
    const RowPartition rows = RowPartition::even(n, world().size());
    const RowRange range{rows.first(world().rank()), rows.count(world().rank()), n};
    const Layout layout = Layout::on_grid(n, n, messages_are_slow() ? 32 : 16, GridShape::squarest(world().size()));
    const Settings settings(options);
    System<T> system(std::make_unique<DenseMatrix<T>>(context(), distribute(context(), a, layout), range));
    Whole<T> own_b(range.count, b.columns);
    Whole<T> own_x = own_b;
    for (Index j = 0; j < b.columns; ++j) {
        for (Index i = 0; i < range.count; ++i) own_b(i, j) = b(range.first + i, j);
    }
    const auto columns = static_cast<int>(b.columns);
    Report report;
    if (settings.method == nullptr) {
        report = DenseLuSolver<T>(std::move(system), settings).solve(own_b.values.data(), own_x.values.data(), columns);
    } else {
        PreparedSystem<T> prepared(std::move(system), settings);
        report = solve_iteratively(prepared, own_b.values.data(), own_x.values.data(), columns);
    }
    Whole<T> x(n, b.columns);
    for (Index j = 0; j < b.columns; ++j) {
        for (Index i = 0; i < range.count; ++i) x(range.first + i, j) = own_x(i, j);
    }
    const std::span parts(reinterpret_cast<double*>(x.values.data()), x.values.size() * sizeof(T) / 8);
    world().sum_each(parts);
    return {report,
            largest_difference(product(a, Op::none, x, Op::none), b) / largest_difference(b, Whole<T>(n, b.columns)),
            {parts.begin(), parts.end()}};
}

/// Two reflections around a diagonal that falls from 1 to 1 / condition.
Whole<double> conditioned(Index n, double condition) {
    const auto reflection = [&](std::uint64_t seed, double spread) {
        const auto v = Whole<double>::random(n, 1, seed);
        const double length = product(v, Op::transpose, v, Op::none)(0, 0);
        Whole<double> h(n, n);
        for (Index j = 0; j < n; ++j) {
            const double scale = std::pow(spread, -static_cast<double>(j) / static_cast<double>(n - 1));
            for (Index i = 0; i < n; ++i) h(i, j) = ((i == j ? 1 : 0) - 2 * v(i, 0) * v(j, 0) / length) * scale;
        }
        return h;
    };
    return product(reflection(1, condition), Op::none, reflection(2, 1), Op::none);
}

TEST(DenseSolve, IsByLuInDoubleUnlessToldOtherwise) {
    const auto [report, residual, x] =
        solve(Whole<ComplexDouble>::random(50, 50, 1), Whole<ComplexDouble>::random(50, 3, 2), {});
    EXPECT_TRUE(report.converged);
    EXPECT_EQ(report.method + " " + report.precision, "lu double");
    EXPECT_EQ(report.iterations, 1);
    EXPECT_LE(residual, 1e-12);
}

TEST(DenseSolve, SinglePrecisionFactorsAreRefinedToTheTolerance) {
    for (const Index columns : {1, 4}) {
        const auto [report, residual, x] = solve(conditioned(50, 1e3), Whole<double>::random(50, columns, 3),
                                                 {{"precision", "mixed"}, {"rtol", "1e-11"}});
        EXPECT_TRUE(report.converged);
        EXPECT_EQ(report.precision, "mixed");
        EXPECT_GT(report.iterations, 1);
        EXPECT_EQ(std::ssize(report.residual_history), report.iterations + 1);
        EXPECT_LE(residual, 1e-10);
        if (messages_are_slow()) break;
    }
}

TEST(DenseSolve, FactorsAgainInDoubleWhenSingleIsNotEnough) {
    if (messages_are_slow()) GTEST_SKIP() << "it takes too many messages";
    const Whole<double> a = conditioned(120, 1e14);
    const auto [report, residual, x] = solve(a, product(a, Op::none, Whole<double>::random(120, 30, 3), Op::none),
                                             {{"precision", "mixed"}, {"rtol", "1e-13"}});
    EXPECT_TRUE(report.converged);
    EXPECT_EQ(report.precision, "double");
    EXPECT_LE(residual, 1e-12);
}

TEST(DenseSolve, UnitsDoNotMatter) {
    if (messages_are_slow()) GTEST_SKIP() << "it takes too many messages";
    auto a = Whole<double>::random(30, 30, 1);
    auto b = Whole<double>::random(30, 2, 2);
    for (double& entry : a.values) entry *= 1e-200;
    for (Index i = 0; i < 30; ++i) {
        b(i, 0) *= 1e-180;
        b(i, 1) = 0;
    }
    const auto [report, residual, x] = solve(a, b, {{"precision", "mixed"}});
    EXPECT_TRUE(report.converged);
    EXPECT_EQ(report.precision, "mixed");
    EXPECT_LE(residual, 1e-7);
}

TEST(DenseSolve, ColumnsInAnyUnitsCostNoMoreSteps) {
    if (messages_are_slow()) GTEST_SKIP() << "it takes too many messages";
    constexpr Index n = 90;
    const auto b = Whole<double>::random(n, 1, 2);
    const Index plain_steps = solve(Whole<double>::random(n, n, 1), b, {{"precision", "mixed"}}).report.iterations;
    for (const int bits : {10, 50}) {
        auto a = Whole<double>::random(n, n, 1);
        for (Index i = 0; i < n * n; ++i) a.values[i] = std::ldexp(a.values[i], i / n % 3 == 0 ? -bits : 0);
        const auto [report, residual, x] = solve(a, b, {{"precision", "mixed"}});
        EXPECT_EQ(report.precision, "mixed");
        EXPECT_LE(report.iterations, plain_steps + 1);
        EXPECT_LE(residual, 1e-7);
    }
}

TEST(DenseSolve, MoreRightHandSidesThanABatchHolds) {
    if (messages_are_slow()) GTEST_SKIP() << "it takes too many messages";
    EXPECT_LE(solve(Whole<double>::random(20, 20, 1), Whole<double>::random(20, 600, 2), {}).residual, 1e-11);
}

TEST(DenseSolve, ASingularMatrixIsReportedWithItsPivot) {
    auto a = Whole<double>::random(40, 40, 1);
    for (Index i = 0; i < 40; ++i) a(i, 33) = 0;
    const auto [report, residual, x] = solve(a, Whole<double>::random(40, 1, 2), {{"precision", "mixed"}});
    EXPECT_FALSE(report.converged);
    EXPECT_EQ(report.reason, "singular");
    EXPECT_THAT(report.diagnosis, HasSubstr("column 33"));
    EXPECT_EQ(residual, 1);
}

TEST(DenseSolve, RowsInAnyUnitsGiveTheSameX) {
    auto a = Whole<double>::random(30, 30, 1);
    const auto expected = Whole<double>::random(30, 2, 2);
    for (Index i = 0; i < 30; ++i) {
        a(i, i) += 6;
        for (Index j = 0; j < 30; ++j) a(i, j) *= std::pow(10.0, std::round(25 * noise(3, i)));
    }
    for (const Options& options : {Options{{"precision", "mixed"}}, Options{}, Options{{"method", "gmres"}}}) {
        const auto [report, residual, x] = solve(a, product(a, Op::none, expected, Op::none), options);
        EXPECT_TRUE(report.converged);
        EXPECT_LE(report.equilibrated_residual, 1e-7);
        EXPECT_LE(report.condition_estimate, 1e3);
        EXPECT_THAT(x, testing::Pointwise(testing::DoubleNear(1e-6), expected.values));
        if (messages_are_slow()) break;
    }
}

TEST(DenseSolve, PivotsThatGrowAreChosenAgain) {
    constexpr Index n = 150;
    Whole<double> a(n, n);
    for (Index i = 0; i < n; ++i) {
        for (Index j = 0; j < i; ++j) a(i, j) = -1;
        a(i, i) = a(i, n - 1) = 1;
    }
    const auto expected = Whole<double>::random(n, 1, 2);
    const auto [report, residual, x] = solve(a, product(a, Op::none, expected, Op::none), {});
    EXPECT_TRUE(report.converged);
    EXPECT_THAT(x, testing::Pointwise(testing::DoubleNear(1e-7), expected.values));
}

TEST(DenseSolve, WarnsOnlyWhereXMayBeWrong) {
    const auto notes = [](double condition) {
        const Whole<double> a = conditioned(30, condition);
        return solve(a, product(a, Op::none, Whole<double>::random(30, 1, 3), Op::none), {}).report.notes;
    };
    EXPECT_THAT(notes(1e10), testing::Not(testing::Contains(HasSubstr("warning"))));
    Whole<double> units = conditioned(30, 10);
    for (Index i = 0; i < 30; ++i) units(i, 7) *= 1e-20;
    EXPECT_THAT(solve(units, Whole<double>::random(30, 1, 3), {}).report.notes,
                testing::Not(testing::Contains(HasSubstr("warning"))));
    EXPECT_THAT(notes(1e16), testing::Contains(HasSubstr("warning")));
}

TEST(DenseSolve, KrylovMethodsTakeADenseMatrix) {
    const auto noise_matrix = Whole<double>::random(45, 45, 1);
    Whole<double> a = product(noise_matrix, Op::transpose, noise_matrix, Op::none);
    for (Index i = 0; i < 45; ++i) a(i, i) += 1000 + 100 * static_cast<double>(i);
    for (const Options& options : {Options{{"method", "cg"}}, Options{{"method", "gmres"}, {"precision", "mixed"}},
                                   Options{{"method", "bicgstab"}, {"precond", "none"}}}) {
        const auto [report, residual, x] = solve(a, Whole<double>::random(45, 1, 2), options);
        EXPECT_TRUE(report.converged);
        EXPECT_EQ(report.method, options.get("method"));
        EXPECT_LE(residual, 1e-7);
        if (messages_are_slow()) break;
    }
}

TEST(Multiplier, TakesBlocksAsTheCallerHasThem) {
    const GridShape grid = GridShape::squarest(world().size());
    const auto a = Whole<ComplexDouble>::random(21, 17, 1);
    const Layout a_layout = Layout::on_grid(21, 17, 4, grid);
    const Layout c_layout = Layout::on_grid(17, 17, 3, grid);
    const Whole<ComplexDouble> own_a = own_part(a, a_layout);
    Whole<ComplexDouble> own_c = own_part(Whole<ComplexDouble>(17, 17), c_layout);
    using Z = std::complex<double>;
    const BlockCyclic<const Z> blocks{reinterpret_cast<const Z*>(own_a.values.data()), 21, 17, 4, 4, 0, 0, own_a.rows};
    BlockCyclic<Z> c{reinterpret_cast<Z*>(own_c.values.data()), 17, 17, 3, 3, 0, 0, own_c.rows};
    Multiplier multiplier(world().handle(), {grid.rows, grid.columns},
                          {{"device", context().device_kind()}, {"share-gpu", "true"}});
    multiplier.gemm<Z>('C', 'n', 1, blocks, blocks, 0, c);
    EXPECT_LE(largest_difference(own_c, own_part(product(a, Op::adjoint, a, Op::none), c_layout)), 1e-13);

    EXPECT_THAT([&] { multiplier.gemm<Z>('n', 'n', 1, blocks, blocks, 0, c); },
                ThrowsMessage<InputError>(HasSubstr("A is 21 x 17 and B is 21 x 17")));
    if (world().rank() == 0) c.leading_dimension = 1;
    EXPECT_THAT([&] { multiplier.gemm<Z>('c', 'n', 1, blocks, blocks, 0, c); },
                ThrowsMessage<InputError>(HasSubstr("leading dimension is 1")));
}

}  // namespace
}  // namespace krylith::test
