#include <gmock/gmock.h>

#include <numeric>

#include "precond/direct/matching.hpp"
#include "support/systems.hpp"

namespace krylith::test {
namespace {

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

}  // namespace
}  // namespace krylith::test
