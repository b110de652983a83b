#include <numbers>

#include "precond/helmholtz/recognise.hpp"
#include "support/caller.hpp"

namespace krylith::test {
namespace {

/// Seven points, between walls, with that many points to a wave.
template <class T>
TestMatrix<T> cavity(Index edge, double points, double damping) {
    TestMatrix<T> a{std::vector<typename TestMatrix<T>::Row>(edge * edge * edge)};
    const double shift = squared(2 * std::numbers::pi / points);
    for (Index row = 0; row < a.size(); ++row) {
        a.rows[row].emplace_back(row, from_parts<T>(6 - shift, -damping * shift));
        for (const Index step : {Index{1}, edge, edge * edge}) {
            if (row / step % edge > 0) a.rows[row].emplace_back(row - step, T{-1});
            if (row / step % edge < edge - 1) a.rows[row].emplace_back(row + step, T{-1});
        }
    }
    return a;
}

template <class T>
class Helmholtz : public testing::Test {};
TYPED_TEST_SUITE(Helmholtz, WideScalars);

TYPED_TEST(Helmholtz, TakesFewStepsInEitherPrecisionAndSign) {
    using T = TypeParam;
    const auto a = cavity<T>(18, 10, 0.05);
    for (const auto& [precision, sign] : {std::pair("double", 1.0), {"mixed", -3.0}}) {
        const Options options = Options().set("precond", "helmholtz").set("precision", precision);
        const Report report = solve(a.times(sign), random_vector<T>(a.size(), 1), options).report;
        EXPECT_TRUE(report.converged);
        EXPECT_EQ(report.precision, precision);
        EXPECT_LE(report.iterations, 30);
    }
}

TEST(Helmholtz, KeepsItsTransfersThroughASweepOfFrequencies) {
    Solver<double> solver(MPI_COMM_WORLD, on_the_test_device({{"precond", "helmholtz"}}));
    solver.setup(CallersRows(cavity<double>(14, 10, 0)).rows());
    for (const double points : {10.5, 11.0}) {
        const auto a = cavity<double>(14, points, 0);
        solver.update(CallersRows(a).rows());
        const Report report = checked_solve(solver, a);
        EXPECT_TRUE(report.converged);
        EXPECT_LE(report.iterations, 30);
        EXPECT_THAT(report.notes, testing::Contains(testing::HasSubstr("kept its transfers")));
    }
}

TEST(Helmholtz, TheWavelengthIsReadFromTheRows) {
    const auto points = [](const TestMatrix<double>& a) {
        return helmholtz::points_per_wave(dynamic_cast<SparseMatrix<double>&>(a.on_device().matrix()));
    };
    EXPECT_NEAR(points(cavity<double>(18, 10, 0)).value_or(0), 10, 0.1);
    EXPECT_NEAR(points(cavity<double>(18, 50, 0)).value_or(0), 50, 0.5);
    EXPECT_FALSE(points(TestMatrix<double>::grid(20, 0, 0.3)));
}

TEST(Helmholtz, IsRefusedForAMatrixWithoutWaves) {
    const auto a = TestMatrix<double>::grid(20, 0.1, 0);
    EXPECT_THROW(solve(a, random_vector<double>(a.size(), 1), Options().set("precond", "helmholtz")), InputError);
}

}  // namespace
}  // namespace krylith::test
