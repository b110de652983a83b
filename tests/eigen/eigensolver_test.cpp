#include <gmock/gmock.h>

#include <complex>
#include <krylith/error.hpp>
#include <numbers>
#include <numeric>

#include "eigen/whole_matrices.hpp"
#include "strategy/eigenpairs.hpp"
#include "strategy/krylov_pairs.hpp"

namespace krylith::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

/// Also expects a unit vector.
double true_residual(const Entrywise& a, const EigenSolution& found, int j) {
    const std::vector<Number> x = whole_vector(found, a.n, j);
    double length = 0;
    double residual = 0;
    for (int i = 0; i < a.n; ++i) {
        Number r = -found.values[j] * x[i];
        for (int k = 0; k < a.n; ++k) r += a.entry(i, k) * x[k];
        residual = std::hypot(residual, std::abs(r));
        length += std::norm(x[i]);
    }
    EXPECT_NEAR(length, 1, 1e-13);
    return residual;
}

template <class T>
EigenSolution solve(const System<T>& system, int count, Which which, Options options) {
    if (options.get("basis") == "auto") options.set("basis", "dcgs2");
    if (options.get("restart") == "auto") options.set("restart", count + 10);
    const auto pairs = pairs_by_krylov_schur<T>(Pencil(system.alike(nullptr)), Settings(options), {count, which});
    EigenSolution found{pairs.report, pairs.restarts, std::vector<ComplexDouble>(system.user_rows() * count)};
    pairs.download(system, found.vectors.data());
    return found;
}

/// `score` is larger for an eigenvalue that is wanted more.
void expect_best(const Entrywise& a, const EigenSolution& found, const std::function<double(Number)>& score) {
    EXPECT_TRUE(found.converged);
    EXPECT_LE(found.relative_residual, 1e-8);
    std::vector<Number> expected = dense_pairs(a).values;
    const double largest = std::abs(std::ranges::max(expected, {}, [](Number z) { return std::abs(z); }));
    std::ranges::sort(expected, std::greater{}, score);
    for (int j = 0; j < std::ssize(found.values); ++j) {
        const Number value = found.values[j];
        EXPECT_NEAR(score(value), score(expected[j]), 1e-8 * largest) << "eigenvalue " << j;
        const double residual = true_residual(a, found, j);
        EXPECT_LE(residual, 1e-8 * std::max(std::abs(value), 1e-4 * largest));
        EXPECT_NEAR(residual, found.residuals[j], 1e-14 * largest);
    }
}

template <class T>
EigenSolution expect_largest(const Entrywise& a, int count, const Options& options = {}) {
    EigenSolution found = solve(distribute<T>(a), count, Which::largest_magnitude, options);
    EXPECT_EQ(std::ssize(found.values), count);
    expect_best(a, found, [](Number z) { return std::abs(z); });
    return found;
}

class EigensolverOnBasis : public testing::TestWithParam<const char*> {};

TEST_P(EigensolverOnBasis, KeepsConjugatePairsWholeThroughRestarts) {
    const EigenSolution found = expect_largest<double>(rotations(30), 3, {{"basis", GetParam()}, {"restart", "10"}});
    EXPECT_GT(found.restarts, 0);
    EXPECT_GT(found.values[0].imag(), 0);
    EXPECT_TRUE(found.values[1] == std::conj(found.values[0]));
    EXPECT_THAT(found.notes, testing::Contains(HasSubstr("conjugate")));
}

TEST_P(EigensolverOnBasis, GoesOnWhereTheKrylovSpaceCloses) {
    const Entrywise a = diagonal({1, 3, 1, 1, 3, 1, 1, 1, 3, 1, 1, 1, 1, 1});
    expect_largest<double>(a, 4, {{"basis", GetParam()}, {"restart", "9"}});
}

INSTANTIATE_TEST_SUITE_P(Each, EigensolverOnBasis, testing::Values("mgs", "cgs2", "dcgs2", "sstep", "incomplete"),
                         [](const auto& test) { return test.param; });

TEST(Eigensolver, GivesRealVectorsForARealSymmetricMatrix) {
    for (const ComplexDouble entry : expect_largest<double>(graded(40, 1e-3, false, true), 3).vectors) {
        EXPECT_EQ(entry.im, 0);
    }
}

TEST(Eigensolver, GivesRealValuesForAHermitianMatrix) {
    for (const Number value : expect_largest<ComplexDouble>(graded(40, 1e-3, true, true), 2).values) {
        EXPECT_EQ(value.imag(), 0);
    }
}

TEST(Eigensolver, SolvesAComplexMatrixWithoutSymmetry) {
    expect_largest<ComplexDouble>(graded(40, 1e-3, true, false), 2);
}

TEST(Eigensolver, RanksEigenvaluesInEachOfTheSixWays) {
    const Entrywise complex = graded(5, 1, true, false);
    const Entrywise real = rotations(6);
    const auto check = [&](Which which, const std::function<double(Number)>& score) {
        expect_best(complex, solve(distribute<ComplexDouble>(complex), 2, which, {}), score);
        expect_best(real, solve(distribute<double>(real), 4, which, {}), [&](Number z) {
            return score({z.real(), std::abs(z.imag())});
        });
    };
    check(Which::largest_magnitude, [](Number z) { return std::abs(z); });
    check(Which::smallest_magnitude, [](Number z) { return -std::abs(z); });
    check(Which::largest_real, [](Number z) { return z.real(); });
    check(Which::smallest_real, [](Number z) { return -z.real(); });
    check(Which::largest_imaginary, [](Number z) { return z.imag(); });
    check(Which::smallest_imaginary, [](Number z) { return -z.imag(); });
}

/// Rounding cannot bring out the copies of its largest eigenvalue before the next ones converge.
Entrywise with_triple_eigenvalue() {
    std::vector<double> values{1, 1, 1, 0.99, 0.98, 0.97};
    for (int i = 0; i < 30; ++i) values.push_back(0.01 * noise(4, i));
    return diagonal(values);
}

TEST(Eigensolver, FindsEachCopyOfARepeatedEigenvalueWithOrthogonalVectors) {
    const Entrywise a = with_triple_eigenvalue();
    const EigenSolution found = expect_largest<double>(a, 4);
    for (int j = 0; j < 3; ++j) {
        const std::vector<Number> x = whole_vector(found, a.n, j);
        const std::vector<Number> y = whole_vector(found, a.n, (j + 1) % 3);
        EXPECT_LE(std::abs(std::inner_product(x.begin(), x.end(), y.begin(), Number{})), 1e-12);
    }
}

TEST(Eigensolver, DoesNotClaimConvergenceBeforeTheSearchForCopiesEnds) {
    const auto found =
        solve(distribute<double>(with_triple_eigenvalue()), 4, Which::largest_real, {{"max-iterations", "14"}});
    EXPECT_THAT(found.diagnosis, HasSubstr("further copies"));
    EXPECT_LE(found.relative_residual, 1e-8);
}

TEST(Eigensolver, FindsAllEigenvaluesOfTinyMatrices) {
    for (const int n : {1, 2, 3}) expect_largest<double>(graded(n, 1, false, false), n);
}

TEST(Eigensolver, AcceptsTheZeroMatrix) {
    expect_largest<double>(diagonal(std::vector(9, 0.0)), 2, {{"restart", "7"}});
}

TEST(Eigensolver, IsIndifferentToUnits) {
    for (const double unit : {1e-200, 1e200}) {
        const Entrywise plain = graded(6, 0.1, false, false);
        expect_largest<double>({6, [&](int i, int j) { return unit * plain.entry(i, j); }}, 2);
    }
}

TEST(Eigensolver, GivesVectorsInTheUsersRowOrderAfterRowsHaveMoved) {
    const Entrywise a = rotations(8);
    std::vector<int> owners(distribute<double>(a).user_rows());
    for (int i = 0; i < std::ssize(owners); ++i) owners[i] = (world().rank() + 1 + i) % world().size();
    const System<double> system = distribute<double>(a, {.owners = owners});
    expect_best(a, solve(system, 2, Which::largest_real, {}), [](Number z) { return z.real(); });
}

TEST(Eigensolver, ReturnsItsBestPairsWithTrueResidualsAtTheLimit) {
    const Entrywise a = graded(40, 1, false, false);
    const EigenSolution found = solve(distribute<double>(a), 2, Which::largest_real, {{"max-iterations", "20"}});
    EXPECT_EQ(found.reason, "iteration_limit");
    EXPECT_LE(found.iterations, 20);
    EXPECT_GT(found.relative_residual, 1e-8);
    for (int j = 0; j < 2; ++j) EXPECT_NEAR(true_residual(a, found, j), found.residuals[j], 1e-12);
}

TEST(Eigensolver, TriesSingleStepsThenReportsStagnationBelowWhatRoundingAllows) {
    const auto found = solve(distribute<double>(graded(30, 1e-3, false, true)), 1, Which::largest_real,
                             {{"rtol", "1e-20"}, {"basis", "sstep"}});
    EXPECT_EQ(found.reason, "stagnation");
    EXPECT_LE(found.relative_residual, 1e-14);
    EXPECT_THAT(found.notes, testing::Contains(HasSubstr("single steps")));
}

double lowest_of_chain(int n) { return 2 - 2 * std::cos(std::numbers::pi / (n + 1)); }

TEST(Eigensolver, BesideAPenaltyRowGivesTheRightValueOrSaysThatItIsHidden) {
    for (const double penalty : {1e6, 1e8, 1e13, 1e17, 1e30}) {
        const auto found = solve(distribute<double>(chain(12, penalty)), 1, Which::smallest_real, {{"restart", "12"}});
        EXPECT_TRUE(found.converged || penalty > 1e8);
        if (found.converged) {
            EXPECT_NEAR(found.values[0].real(), lowest_of_chain(11), 1e-6) << penalty;
        } else {
            EXPECT_THAT(found.diagnosis, HasSubstr("badly scaled"));
        }
    }
}

TEST(Eigensolver, ConvergesToAZeroWhoseVectorLiesOnAnEmptyRow) {
    const auto found = solve(distribute<double>(diagonal({3, 0, 2, 1, 4, 2.5, 1.5, 3.5, 5, 6, 7, 8, 9})), 1,
                             Which::smallest_magnitude, {});
    EXPECT_TRUE(found.converged);
    EXPECT_LE(std::abs(found.values[0]), 1e-14);
}

TEST(Eigensolver, GivesNoValueThatRoundingHasMovedInAnUnbalancedMatrix) {
    for (const double imbalance : {1e3, 1e9, 1e11, 1e13, 1e20}) {
        const auto found =
            solve(distribute<double>(chain(16, 0, imbalance)), 1, Which::largest_magnitude, {{"restart", "16"}});
        EXPECT_TRUE(found.converged || imbalance > 1e3);
        if (found.converged) {
            EXPECT_NEAR(found.values[0].real(), 4 - lowest_of_chain(16), 1e-4) << imbalance;
        } else {
            EXPECT_THAT(found.diagnosis, HasSubstr("far from normal"));
        }
    }
}

TEST(Eigensolver, FindsTheOtherEndWhereAnIsolatedValueConvergesFirst) {
    if (messages_are_slow()) GTEST_SKIP() << "too slow on ranks that take turns on a GPU";
    std::vector<double> values{1};
    for (int i = 0; i < 100; ++i) values.push_back(-1.0001 + 0.05 * std::pow(i / 100.0, 2));
    expect_largest<double>(diagonal(values), 1, {{"restart", "12"}});
}

TEST(Eigensolver, WidensItsSubspaceToAllRowsOfASmallMatrixWhoseInsideIsWanted) {
    if (messages_are_slow()) GTEST_SKIP() << "too slow on ranks that take turns on a GPU";
    const Entrywise a = graded(90, 1, false, false);
    const auto pairs = pairs_by_krylov_schur<double>(
        Pencil(distribute<double>(a)), Settings(Options{{"max-iterations", "360"}}), {1, Which::smallest_magnitude});
    EXPECT_TRUE(pairs.report.converged);
    EXPECT_EQ(pairs.report.settings.get("restart"), std::to_string(a.n));
    const auto size = [](Number z) { return std::abs(z); };
    EXPECT_NEAR(size(pairs.report.values[0]), size(std::ranges::min(dense_pairs(a).values, {}, size)), 1e-10);
}

TEST(Eigensolver, FindsConditionsFromLeftVectorsWhereTheMatrixIsFarFromNormal) {
    const Entrywise a = chain(30, 0, 1e4);
    const auto found = solve(distribute<double>(a), 2, Which::largest_magnitude, {{"restart", "20"}});
    EXPECT_TRUE(found.converged);
    expect_conditions(dense_pairs(a), found);
}

TEST(Eigensolver, CallsConditionsWithoutLeftVectorsEstimates) {
    const EigenSolution found = expect_largest<double>(rotations(12), 2);
    EXPECT_THAT(found.conditions, testing::ElementsAre(testing::DoubleNear(1, 0.01), testing::DoubleNear(1, 0.01)));
    EXPECT_THAT(found.notes, testing::Contains(HasSubstr("estimates")));
}

TEST(Eigensolver, SearchesOnFromAStartThatIsAnotherEigenvector) {
    std::vector<double> values(30);
    std::iota(values.begin(), values.end(), 1);
    const Pencil<double> pencil(distribute<double>(diagonal(values)));
    std::vector<double> start(pencil.a().rows());
    if (pencil.a().range().first == 0 && !start.empty()) start[0] = 1e300;
    const auto pairs = pairs_by_krylov_schur<double>(pencil, Settings(Options{{"restart", "15"}}),
                                                     {1, Which::largest_real, {}, {start.data(), 1}});
    EXPECT_TRUE(pairs.report.converged);
    EXPECT_NEAR(pairs.report.values[0].real(), 30, 1e-10);
}

TEST(Eigensolver, GivesItsBestPairsWhenItIsStopped) {
    const EigenRequest<double> request{.count = 2, .which = Which::largest_real, .stop = [] { return true; }};
    const auto pairs =
        pairs_by_krylov_schur(Pencil(distribute<double>(chain(60, 0))), Settings(Options{{"restart", "12"}}), request);
    EXPECT_EQ(pairs.report.reason, "stopped");
    EXPECT_EQ(pairs.report.iterations, 12);
    EXPECT_NEAR(pairs.report.values[0].real(), 4, 0.1);
}

TEST(Eigensolver, RefusesRequestsThatCannotBeMet) {
    const System<double> system = distribute<double>(diagonal(std::vector(20, 1.0)));
    const auto expect_refusal = [&](int count, Which which, const Options& options, const char* words) {
        EXPECT_THAT(
            [&] {
                find_eigenpairs<double>(Pencil(system.alike(nullptr)), Settings(options), {count, which});
            },
            ThrowsMessage<InputError>(HasSubstr(words)));
    };
    expect_refusal(21, Which::largest_real, {}, "--count is 21");
    expect_refusal(4, Which::largest_real, {{"restart", "8"}}, "--restart is 8, but --count 4 needs at least 9");
    expect_refusal(4, Which::largest_real, {{"max-iterations", "3"}}, "--max-iterations is 3");
    expect_refusal(4, Which::largest_imaginary, {}, "its eigenvalues are real");
}

}  // namespace
}  // namespace krylith::test
