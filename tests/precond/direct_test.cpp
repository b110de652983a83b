#include <gmock/gmock.h>

#include <krylith/error.hpp>
#include <numeric>

#include "precond/direct/fill.hpp"
#include "precond/direct/matching.hpp"
#include "precond/direct/sparse_lu.hpp"
#include "support/systems.hpp"

namespace krylith::test {
namespace {

using testing::HasSubstr;

/// For a matrix without repeated entries.
template <class T>
HostCsr<T> on_host(const TestMatrix<T>& a) {
    HostCsr<T> csr;
    for (const auto& row : a.rows) {
        for (const auto& [column, value] : row) csr.add(static_cast<LocalIndex>(column), value);
        csr.end_row();
    }
    return csr;
}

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

TEST(Matching, FindsTheLargestProductAndScalesItToOne) {
    constexpr int n = 6;
    for (std::uint64_t seed = 0; seed < 30; ++seed) {
        std::vector<std::vector<double>> dense(n, std::vector<double>(n, 0));
        HostCsr<double> a;
        for (int i = 0; i < n; ++i) {
            for (int j = 0; j < n; ++j) {
                if (j != (i + 2) % n && noise(seed, n * i + j) < 0) continue;
                a.add(j, dense[i][j] = std::pow(10.0, 6 * noise(seed + 100, n * i + j)));
            }
            a.end_row();
        }
        const auto product = [&](const std::vector<LocalIndex>& rows) {
            double result = 1;
            for (int j = 0; j < n; ++j) result *= dense[rows[j]][j];
            return result;
        };
        std::vector<LocalIndex> rows(n);
        std::iota(rows.begin(), rows.end(), 0);
        double best = product(rows);
        while (std::next_permutation(rows.begin(), rows.end())) best = std::max(best, product(rows));

        const Matching found = match(a);
        EXPECT_NEAR(product(found.row_of_column) / best, 1, 1e-12);
        for (int j = 0; j < n; ++j) {
            const auto scaled = [&](int i) { return dense[i][j] * found.row_scaling[i] * found.column_scaling[j]; };
            EXPECT_GE(scaled(found.row_of_column[j]), 0.5);
            for (int i = 0; i < n; ++i) EXPECT_LE(scaled(i), 2);
        }
    }
}

TEST(Matching, GivesAPermutationEvenIfTheMatrixIsStructurallySingular) {
    const Matching found = match(on_host(TestMatrix<double>{{{{1, 2}}, {{1, 3}}, {{0, 1}, {2, 5}}, {}}}));
    EXPECT_EQ(found.unmatched, 2);
    EXPECT_THAT(found.row_of_column, testing::UnorderedElementsAre(0, 1, 2, 3));
}

TEST(Fill, AnArrowFillsInWhollyOrNotAtAll) {
    const std::vector<int> offsets{0, 5, 7, 9, 11, 13};
    const std::vector<int> columns{0, 1, 2, 3, 4, 0, 1, 0, 2, 0, 3, 0, 4};
    const std::vector<int> hub_first{0, 1, 2, 3, 4};
    const std::vector<int> hub_last{4, 0, 1, 2, 3};
    EXPECT_EQ(factor_entries({offsets, columns}, hub_first, Pivots::diagonal, 100), 25);
    EXPECT_EQ(factor_entries({offsets, columns}, hub_last, Pivots::diagonal, 100), 13);
    EXPECT_EQ(factor_entries({offsets, columns}, hub_last, Pivots::anywhere, 100), 25);
}

template <class T>
class Direct : public testing::Test {
protected:
    void SetUp() override {
        if (!sparse_lu_available()) GTEST_SKIP() << "built without SuperLU";
    }
};
TYPED_TEST_SUITE(Direct, WideScalars);

TYPED_TEST(Direct, FactorsSolveWithTheMatrixAndItsAdjoint) {
    using T = TypeParam;
    const TestMatrix<T> a = scrambled_grid<T>(9);
    TestMatrix<T> adjoint{decltype(a.rows)(a.size())};
    for (Index i = 0; i < a.size(); ++i) {
        for (const auto& [j, value] : a.rows[i]) adjoint.rows[j].emplace_back(i, conjugate(value));
    }
    SparseLu<T> lu(on_host(a), 1e9);
    EXPECT_FALSE(lu.singular());
    const std::vector<T> b = random_vector<T>(a.size(), 1);
    for (const bool of_adjoint : {false, true}) {
        std::vector<T> x = b;
        lu.solve(x, of_adjoint);
        EXPECT_LE(relative_difference(x, (of_adjoint ? adjoint : a).solve_directly(b)), 1e-10);
    }
}

TYPED_TEST(Direct, FactorsThatWouldNotFitAreNeverBegun) {
    const auto a = on_host(TestMatrix<TypeParam>::grid(60, 1, 0));
    EXPECT_THAT([&] { SparseLu<TypeParam>(a, 5e5 * sizeof(TypeParam)); },
                testing::ThrowsMessage<MachineError>(HasSubstr("host memory")));
}

TYPED_TEST(Direct, LuAgreesWithLapackWhateverTheDiagonal) {
    const auto a = scrambled_grid<TypeParam>(10);
    const auto b = random_vector<TypeParam>(a.size(), 1);
    const auto [report, x] = solve(a, b, {{"method", "lu"}});
    EXPECT_EQ(report.method, "lu");
    EXPECT_EQ(report.iterations, 1);
    EXPECT_LE(relative_difference(x, a.solve_directly(b)), 1e-10);
}

TYPED_TEST(Direct, LuNamesASingularMatrix) {
    using Matrix = TestMatrix<TypeParam>;
    for (const Matrix& a :
         {Matrix::dense({{1, 2, 0}, {2, 4, 0}, {0, 0, 1}}), Matrix::dense({{1, 0, 0}, {1, 0, 0}, {0, 3, 1}})}) {
        const Report report = solve<TypeParam>(a, {1, 3, 1}, {{"method", "lu"}, {"max-iterations", "12"}}).report;
        EXPECT_FALSE(report.converged);
        EXPECT_EQ(report.reason, "singular");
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

TYPED_TEST(Direct, TheFactorsTellTheCondition) {
    // The eigenvalues of the chain are 4 sin²(kπ / 2(n + 1)).
    const auto a = TestMatrix<TypeParam>::tridiagonal(200, -1, 2, -1);
    const double condition = 1 / squared(std::tan(std::acos(-1.0) / 402));
    const Report report = solve(a, random_vector<TypeParam>(200, 1), {{"method", "lu"}}).report;
    EXPECT_THAT(report.condition_estimate, testing::AllOf(testing::Gt(condition / 3), testing::Le(condition)));
}

}  // namespace
}  // namespace krylith::test
