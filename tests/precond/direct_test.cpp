#include "precond/direct/factor_limits.hpp"
#include "precond/interruption.hpp"
#include "support/caller.hpp"

namespace krylith::test {
namespace {

using testing::Contains;
using testing::HasSubstr;

/// Nearly all of its diagonal is zero, and its rows come in very different units.
template <class T>
TestMatrix<T> scrambled_grid(Index edge) {
    const auto grid = TestMatrix<T>::grid(edge, 0.5, 0.5);
    TestMatrix<T> a;
    for (Index i = 0; i < grid.size(); ++i) {
        a.rows.push_back(grid.rows[(7 * i + 3) % grid.size()]);
        for (auto& entry : a.rows.back()) entry.second = entry.second * std::pow(10.0, 2 * noise(1, i));
    }
    return a;
}

/// Fluxes through the faces of a grid, then the pressures in its cells, whose diagonal is zero.
template <class T>
TestMatrix<T> mixed_darcy(Index edge) {
    const Index faces = 2 * edge * (edge + 1);
    TestMatrix<T> a{decltype(a.rows)(faces + edge * edge)};
    for (Index face = 0; face < faces; ++face) a.rows[face].emplace_back(face, std::pow(10.0, noise(2, face)));
    for (Index cell = 0; cell < edge * edge; ++cell) {
        const Index west = cell + cell / edge;
        const Index south = faces / 2 + cell;
        for (const auto& [face, sign] : {std::pair(west, -1.0), {west + 1, 1.0}, {south, -1.0}, {south + edge, 1.0}}) {
            a.rows[face].emplace_back(faces + cell, sign);
            a.rows[faces + cell].emplace_back(face, sign);
        }
    }
    return a;
}

/// Each library that is here, on one rank and on all.
std::vector<Options> ways_to_factor(const Options& options) {
    std::vector<Options> ways;
    for (const char* library : {"mumps", "cudss"}) {
        if (library == std::string("mumps") ? !has_mumps() : !has_cudss(context())) continue;
        ways.push_back(Options(options).set("lu.library", library).set("lu.ranks", "first"));
        if (world().size() > 1) ways.push_back(Options(ways.back()).set("lu.ranks", "all"));
    }
    return ways;
}

template <class T>
class Direct : public testing::Test {
protected:
    void SetUp() override {
        if (!has_mumps()) GTEST_SKIP() << "built without MUMPS";
    }
};
TYPED_TEST_SUITE(Direct, WideScalars);

TYPED_TEST(Direct, AgreesWithLapackInTheFormThatTheMatrixAllows) {
    using T = TypeParam;
    using Matrix = TestMatrix<T>;
    const std::vector<std::pair<Matrix, const char*>> cases{{Matrix::tridiagonal(150, -1, 2.5, -1), "Cholesky"},
                                                            {Matrix::tridiagonal(150, 1, -2.5, 1), "LDL"},
                                                            {mixed_darcy<T>(7), "LDL"},
                                                            {Matrix::grid(12, -1.3, 0), "factors"},
                                                            {Matrix::grid(12, 0.5, 0.5), "LU"},
                                                            {scrambled_grid<T>(10), "LU"}};
    for (const auto& [a, form] : cases) {
        const auto b = random_vector<T>(a.size(), 1);
        const std::vector<T> right = a.solve_directly(b);
        for (const Options& options : ways_to_factor({{"method", "lu"}, {"rtol", "1e-11"}})) {
            const auto [report, x] = solve(a, b, options);
            EXPECT_TRUE(report.converged);
            EXPECT_LE(report.iterations, 5);
            EXPECT_THAT(report.notes, Contains(HasSubstr(form)));
            EXPECT_LE(relative_difference(x, right), 1e-7);
        }
    }
}

TYPED_TEST(Direct, RefinementMakesUpForSinglePrecision) {
    const auto a = TestMatrix<TypeParam>::grid(20, 0, 0.5);
    for (const Options& options : ways_to_factor({{"method", "lu"}, {"precision", "mixed"}, {"rtol", "1e-12"}})) {
        const Report report = solve(a, random_vector<TypeParam>(a.size(), 1), options).report;
        EXPECT_TRUE(report.converged);
        EXPECT_EQ(report.precision, "mixed");
        EXPECT_THAT(report.iterations, testing::AllOf(testing::Ge(2), testing::Le(4)));
    }
}

TYPED_TEST(Direct, SingleFactorsThatAreTooPoorGiveWayToDouble) {
    // Single precision cannot tell these blocks from singular ones.
    TestMatrix<TypeParam> a;
    for (Index i = 0; i < 200; i += 2) {
        a.rows.push_back({{i, 1}, {i + 1, 1}});
        a.rows.push_back({{i, 1}, {i + 1, 1 + 1e-9 * std::pow(10.0, 2 * noise(1, i))}});
    }
    for (const Options& options : ways_to_factor({{"method", "lu"}, {"precision", "mixed"}, {"rtol", "1e-4"}})) {
        const Report report = solve(a, random_vector<TypeParam>(a.size(), 1), options).report;
        EXPECT_TRUE(report.converged);
        EXPECT_EQ(report.precision, "double");
    }
}

TYPED_TEST(Direct, ASingularSystemSolvesJustIfItIsConsistent) {
    using Matrix = TestMatrix<TypeParam>;
    for (const Matrix& a :
         {Matrix::dense({{1, 2, 0}, {2, 4, 0}, {0, 0, 1}}), Matrix::dense({{1, 0, 0}, {1, 0, 0}, {0, 3, 1}})}) {
        for (const Options& options : ways_to_factor({{"method", "lu"}, {"max-iterations", "12"}})) {
            EXPECT_TRUE(solve(a, a.multiply({1, 2, 3}), options).report.converged);
        }
        const Report report = solve<TypeParam>(a, {1, 3, 1}, {{"method", "lu"}, {"max-iterations", "12"}}).report;
        EXPECT_FALSE(report.converged);
        EXPECT_EQ(report.reason, "singular");
    }
}

TYPED_TEST(Direct, AnInconsistentSystemEndsWithItsFactorsInAnyPrecision) {
    auto a = mixed_darcy<TypeParam>(5);
    a.rows.back().clear();
    for (const auto& [column, value] : a.rows[a.size() - 2]) a.rows.back().emplace_back(column, value);
    for (const Options& options : {Options(), {{"method", "gmres"}, {"precond", "lu"}, {"precision", "mixed"}}}) {
        const Report report = solve(a, random_vector<TypeParam>(a.size(), 1), options).report;
        EXPECT_EQ(report.reason, "singular");
        EXPECT_LE(report.iterations, 300);
    }
}

TYPED_TEST(Direct, NewValuesAreFactoredWhileZerosComeAndGo) {
    using T = TypeParam;
    const auto with = [](double shift, double wind, double far) {
        auto a = TestMatrix<T>::grid(10, shift, wind);
        for (Index i = 0; i < a.size(); ++i) a.rows[i].emplace_back((i + 50) % a.size(), far);
        return a;
    };
    for (const Options& options : ways_to_factor({{"method", "lu"}})) {
        Solver<PublicScalar<T>> solver(MPI_COMM_WORLD, on_the_test_device(options));
        solver.setup(CallersRows(with(1, 0, 0)).rows());
        for (const auto& a : {with(2, 0, 0), with(1, 0, 0.5), with(-1.3, 0, 0), with(1, 0.5, 0.5), with(2, 0.3, 0)}) {
            solver.update(CallersRows(a).rows());
            const Report report = checked_solve(solver, a);
            EXPECT_TRUE(report.converged);
            EXPECT_LE(report.iterations, 2);
        }
    }
}

TYPED_TEST(Direct, RightHandSidesShareEachSolve) {
    using T = TypeParam;
    constexpr int count = 11;
    const auto a = TestMatrix<T>::grid(9, 0, 0.5);
    std::vector<T> b;
    for (int j = 0; j < count; ++j) std::ranges::copy(local_part(random_vector<T>(81, j)), std::back_inserter(b));
    for (const Options& options : ways_to_factor({{"method", "lu"}})) {
        Solver<PublicScalar<T>> solver(MPI_COMM_WORLD, on_the_test_device(options));
        solver.setup(CallersRows(a).rows());
        const Buffer<T> sides(context().device(), b);
        const auto x = Buffer<T>::zeros(context().device(), sides.size());
        context().device().wait();
        const Report report = solver.solve(span_of(sides), span_of(x), count);
        EXPECT_LT(report.communication.halo_exchanges, 3 * count);
        const std::vector<T> all = x.download();
        const Index rows = std::ssize(all) / count;
        for (int j = 0; j < count; ++j) {
            const std::vector<T> column(all.begin() + j * rows, all.begin() + (j + 1) * rows);
            EXPECT_LE(a.relative_residual(random_vector<T>(81, j), joined(column)), 1e-12);
        }
    }
}

TYPED_TEST(Direct, SchwarzNeedsFewStepsEvenIfNoRankOwnsItsPivots) {
    for (const auto& a : {TestMatrix<TypeParam>::grid(20, 0.5, 0.5), scrambled_grid<TypeParam>(20)}) {
        for (const char* precision : {"double", "mixed"}) {
            if (messages_are_slow() && std::string(precision) == "mixed") continue;
            const auto b = a.multiply(random_vector<TypeParam>(a.size(), 1));
            const Report report = solve(a, b, {{"precond", "schwarz"}, {"precision", precision}}).report;
            EXPECT_TRUE(report.converged);
            EXPECT_LE(report.iterations, 20);
        }
    }
}

TYPED_TEST(Direct, EachLibraryServesSchwarzAndACoarseLevel) {
    const auto a = TestMatrix<TypeParam>::grid(40, 0, 0);
    for (const Options& inside : {Options{{"precond", "schwarz"}}, {{"precond", "amg"}, {"amg.coarse-rows", "1000"}}}) {
        for (const Options& options : ways_to_factor(inside)) {
            const Report report = solve(a, random_vector<TypeParam>(a.size(), 1), options).report;
            EXPECT_TRUE(report.converged);
            EXPECT_LE(report.iterations, 40);
        }
    }
}

TYPED_TEST(Direct, TheFactorsTellTheCondition) {
    // The eigenvalues of the chain are 4 sin²(kπ / 2(n + 1)).
    const auto a = TestMatrix<TypeParam>::tridiagonal(200, -1, 2, -1);
    const double condition = 1 / squared(std::tan(std::acos(-1.0) / 402));
    for (const Options& options : ways_to_factor({{"method", "lu"}})) {
        const Report report = solve(a, random_vector<TypeParam>(200, 1), options).report;
        EXPECT_THAT(report.condition_estimate, testing::AllOf(testing::Gt(condition / 5), testing::Le(condition)));
    }
}

TEST(FactorLimits, NameTheSizeOrTheTimeThatIsNeeded) {
    const auto hope_for = [](FillEstimate fill) {
        return [fill] { require_hope_for(context(), FactorSpec::Library::mumps, {10, 30, fill, true, false}, true); };
    };
    EXPECT_THAT(hope_for({1e14, 1}), testing::ThrowsMessage<FactorsTooLarge>(HasSubstr("8e+05 GB")));
    EXPECT_NO_THROW(hope_for({1e3, 1e18})());
    const Interruption limited([] { return false; }, 0, {100, 1e12});
    EXPECT_THROW(hope_for({1e3, 1e18})(), Postponed);
    EXPECT_THROW(hope_for({1e3, 1e30})(), TooSlow);
    EXPECT_NO_THROW(hope_for({1e3, 1e6})());
}

TEST(DirectNever, RulesOutFactorsAndRefusesANamedOne) {
    const auto a = mixed_darcy<double>(6);
    const std::vector<double> b = random_vector<double>(a.size(), 1);
    EXPECT_EQ(solve(a, b, {}).report.method, has_mumps() ? "lu" : "minres");
    for (const Report::Attempt& attempt : solve(a, b, {{"direct", "never"}}).report.attempts)
        EXPECT_THAT(attempt.method + attempt.preconditioner, testing::Not(testing::ContainsRegex("^lu|schwarz")));
    EXPECT_THAT([] { Settings(Options{{"direct", "never"}, {"method", "lu"}}); }, refuses("--direct never"));
}

}  // namespace
}  // namespace krylith::test
