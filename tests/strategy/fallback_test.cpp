#include "strategy/fallback_sequence.hpp"

#include <gmock/gmock.h>

#include <krylith/error.hpp>

#include "precond/direct/factors.hpp"
#include "strategy/iterative_solve.hpp"
#include "support/attempts.hpp"
#include "support/systems.hpp"

namespace krylith::test {
namespace {

using testing::Contains;
using testing::HasSubstr;
using Doubles = TestMatrix<double>;

/// The attempts for a matrix like `a` that is `factor` times as large.
template <class T>
std::vector<std::string> attempts_for(const TestMatrix<T>& a, Index factor, const Options& options = {}) {
    Traits traits = traits_of(EquilibratedMatrix(a.on_device().matrix()));
    for (Index* count :
         {&traits.rows, &traits.nonzeros, &traits.fixed_rows, &traits.structure.positive_diagonals,
          &traits.structure.negative_diagonals, &traits.survey.weak, &traits.survey.dominant, &traits.survey.balanced,
          &traits.survey.shifted, &traits.survey.heavy, &traits.survey.damped}) {
        *count *= factor;
    }
    std::vector<std::string> names;
    for (const AttemptSpec& attempt : choose_attempts(Settings(options), traits).in_order) {
        names.push_back(attempt.method_name() + "+" + attempt.preconditioner_name());
    }
    return names;
}

TEST(Choice, OnGpusOnlyALargeMatrixTriesIluBeforeAFactorisation) {
    if (!has_mumps()) GTEST_SKIP() << "built without MUMPS";
    const auto second = [](Index rows, int ranks) {
        Traits traits{.rows = rows, .nonzeros = 10 * rows, .ranks = ranks, .sparse = true, .on_gpu = true};
        const auto n = static_cast<double>(rows);
        traits.can_factor = true;
        traits.fill = {10 * std::pow(n, 4.0 / 3), 6 * n * n};
        FallbackSequence sequence(choose_attempts(Settings(Options()), traits).in_order);
        EXPECT_TRUE(sequence.advance(9800, 200));
        return sequence.attempt().preconditioner->name;
    };
    for (const int ranks : {1, 4, 16}) {
        EXPECT_EQ(second(10'000, ranks), "lu");
        EXPECT_EQ(second(10'000'000, ranks), "ilu");
    }
}

TEST(Choice, OnAGpuASmallMeshStartsWithMultigridOnlyIfItIsLong) {
    const auto first = [](const Doubles& a) {
        Traits traits = traits_of(EquilibratedMatrix(a.on_device().matrix()));
        for (Index* count :
             {&traits.rows, &traits.nonzeros, &traits.structure.positive_diagonals, &traits.survey.balanced})
            *count *= 100;
        traits.on_gpu = true;
        return choose_attempts(Settings(Options()), traits).in_order.front().preconditioner;
    };
    EXPECT_EQ(first(Doubles::grid(20, 0, 0)), preconditioner_named("jacobi"));
    EXPECT_EQ(first(Doubles::tridiagonal(400, -1, 2, -1)), preconditioner_named("amg"));
}

TEST(Choice, ASmallMeshStartsWithMultigridIfOnlyThatCanKeepToTheLimit) {
    const auto first = [](const Doubles& a, const char* limit) {
        return attempts_for(a, 1, {{"max-iterations", limit}}).front();
    };
    EXPECT_EQ(first(Doubles::grid(40, 0, 0), "60"), "cg+amg");
    EXPECT_EQ(first(Doubles::grid(40, 0, 0), "1000"), "cg+jacobi");
    EXPECT_EQ(first(Doubles::grid(40, 0, 0), "5"), "cg+jacobi");
    EXPECT_EQ(first(Doubles::grid(40, 4, 0), "60"), "cg+jacobi");
    EXPECT_EQ(first(Doubles::tridiagonal(50, -1, 2, -1), "60"), "cg+jacobi");
}

TEST(Choice, FollowsFromThePropertiesOfTheMatrix) {
    const auto first = [](double below, double diagonal, double above, Index factor) {
        return attempts_for(Doubles::tridiagonal(400, below, diagonal, above), factor).front();
    };
    EXPECT_EQ(first(-1, 2, -1, 10000), "cg+amg");
    EXPECT_EQ(first(1, -2, 1, 10000), "cg+amg");
    EXPECT_EQ(first(-1.5, 2, -0.5, 10000), "gmres+amg");
    EXPECT_EQ(first(-1, 2, -1, 1), "cg+jacobi");
    EXPECT_EQ(first(1, 4, 1, 10000), "cg+jacobi");
    EXPECT_EQ(first(-1, 1.99, -1, 10000), "cg+jacobi");
    EXPECT_EQ(first(1, 0, 1, 10000), "minres+jacobi");
    EXPECT_EQ(first(1, 0, 2, 10000), "bicgstab+ilu");
    EXPECT_EQ(attempts_for(TestMatrix<ComplexDouble>::tridiagonal(40, -1, {1, 0.1}, -1), 1).front(), "cocg+jacobi");
}

TEST(Choice, ObeysWhatIsNamed) {
    const Doubles a = Doubles::tridiagonal(400, -1, 2, -1);
    EXPECT_THAT(attempts_for(a, 1000, {{"method", "bicgstab"}}), testing::Each(testing::StartsWith("bicgstab+")));
    EXPECT_THAT(attempts_for(a, 1000, {{"precond", "ilu"}}), testing::Each(testing::EndsWith("+ilu")));
    EXPECT_THAT(attempts_for(a, 1000, {{"cg-form", "pipelined"}}), testing::Not(Contains("cg+amg")));
    EXPECT_THAT(attempts_for(a, 1000, {{"direct", "never"}}),
                testing::Not(Contains(testing::AnyOf("lu+none", "gmres+schwarz"))));
}

TEST(Choice, StartsWithFactorsOnlyIfTheyAreSmallAndNothingSimplerWillDo) {
    if (!has_mumps()) GTEST_SKIP() << "built without MUMPS";
    const auto starts_with_factors = [](const Doubles& a, double multiply_adds_for_each_entry) {
        Traits traits = traits_of(EquilibratedMatrix(a.on_device().matrix()));
        traits.fill = {1e4, multiply_adds_for_each_entry * static_cast<double>(traits.nonzeros)};
        return choose_attempts(Settings(Options()), traits).in_order.front().direct;
    };
    EXPECT_TRUE(starts_with_factors(Doubles::grid(20, -0.5, 0), 1000));
    EXPECT_FALSE(starts_with_factors(Doubles::grid(20, -0.5, 0), 50'000));
    EXPECT_FALSE(starts_with_factors(Doubles::tridiagonal(400, -1, 2, -1), 1));
    EXPECT_FALSE(starts_with_factors(Doubles::tridiagonal(400, 1, 1.9, 1), 1));
}

TEST(FallbackSequence, SkipsToAFactorisationOnceAnotherTrialWouldCostNearlyAsMuch) {
    const auto next_after = [](Index taken) {
        FallbackSequence sequence({attempt_of("bicgstab", "jacobi"), attempt_of("bicgstab", "ilu", {5}),
                                   attempt_of("lu", "none", {10, 5000, 2})});
        EXPECT_TRUE(sequence.advance(10'000 - taken, taken));
        return sequence.attempt().preconditioner->name;
    };
    EXPECT_EQ(next_after(200), "ilu");
    EXPECT_EQ(next_after(2400), "lu");
}

TEST(FallbackSequence, DropsAFactorisationThatWouldCostFarMoreThanAllItsSteps) {
    FallbackSequence sequence({attempt_of("bicgstab", "jacobi"), attempt_of("lu", "none")});
    const Traits traits{.rows = 10'000'000, .nonzeros = 70'000'000, .sparse = true, .fill = {{2e10, 1e15}}};
    EXPECT_GT(sequence.reprice(traits, 3e5), 3e5);
    EXPECT_FALSE(sequence.advance(9000));
}

TEST(FallbackSequence, LeavesASlowAttemptAndReturnsToItIfNothingElseFits) {
    FallbackSequence sequence({attempt_of("bicgstab", "jacobi"), attempt_of("lu", "none", {10, 1000, 2})});
    EXPECT_FALSE(sequence.objection({100, HUGE_VAL, 9900}));
    EXPECT_FALSE(sequence.objection({200, 900, 9800}));
    EXPECT_THAT(sequence.objection({200, 2000, 9800}), testing::Optional(HasSubstr("more than lu")));
    EXPECT_TRUE(sequence.advance(9800));
    EXPECT_EQ(sequence.attempt().method_name(), "lu");
    EXPECT_TRUE(sequence.skip());
    EXPECT_EQ(sequence.attempt().method_name(), "bicgstab");
    EXPECT_FALSE(sequence.objection({400, HUGE_VAL, 9400}));
    EXPECT_FALSE(sequence.advance(9400));
}

TEST(FallbackSequence, LetsCgStallForAsLongAsTheAlternativeWouldTake) {
    FallbackSequence sequence({attempt_of("cg", "jacobi"), attempt_of("lu", "none", {10, 1000, 2})});
    EXPECT_FALSE(sequence.objection({900, HUGE_VAL, 9100}));
    EXPECT_TRUE(sequence.objection({1100, HUGE_VAL, 8900}));
}

TEST(FallbackSequence, LeadsToASolutionAndItsSettingsRepeatTheRun) {
    if (messages_are_slow() || !has_mumps()) GTEST_SKIP() << "it needs MUMPS, and no shared GPU";
    for (const Doubles& a : {Doubles::grid(24, -2.3, 0.3), Doubles::tridiagonal(1500, -1, 2, -1)}) {
        const std::vector<double> b = a.multiply(random_vector<double>(a.size(), 1));
        const auto [report, x] = solve(a, b, {{"partition", "rows"}, {"restart", "30"}});
        EXPECT_TRUE(report.converged);
        ASSERT_GE(report.attempts.size(), 2);
        Index iterations = 0;
        for (const Report::Attempt& attempt : report.attempts) {
            EXPECT_EQ(attempt.ending == "converged", &attempt == &report.attempts.back());
            iterations += attempt.iterations;
        }
        EXPECT_EQ(iterations, report.iterations);
        EXPECT_EQ(solve(a, b, report.settings).x, x);
    }
}

TEST(Diagnosis, AnInconsistentSystemGetsItsLeastResidualAndTheReason) {
    std::vector<double> b(9, 0);
    b[0] = 1;
    const Report report = solve(free_chain(9), b, {}).report;
    EXPECT_EQ(report.reason, "singular");
    EXPECT_NEAR(report.relative_residual, 1.0 / 3, 1e-9);
    EXPECT_THAT(report.diagnosis, HasSubstr("below 3.3e-01"));
}

TEST(Diagnosis, AnUnreachableToleranceIsNamedAndStartsNoOtherAttempt) {
    if (messages_are_slow()) GTEST_SKIP() << "too slow on ranks that take turns on a GPU";
    const Report report = solve(Doubles::grid(8, 0.5, 0), random_vector<double>(64, 1), {{"rtol", "1e-20"}}).report;
    EXPECT_THAT(report.diagnosis, HasSubstr("double precision"));
    EXPECT_EQ(report.attempts.size(), 1);
}

TEST(Diagnosis, ASmallResidualThatHidesAWrongXBringsAWarning) {
    if (!has_mumps()) GTEST_SKIP() << "it needs sparse LU";
    std::vector<std::vector<double>> hilbert(13);
    for (int i = 0; i < 13; ++i) {
        for (int j = 0; j < 13; ++j) hilbert[i].push_back(1.0 / (1 + i + j));
    }
    const Doubles a = Doubles::dense(hilbert);
    const std::vector<double> right = random_vector<double>(13, 1);
    const auto [report, x] = solve(a, a.multiply(right), {{"method", "lu"}});
    EXPECT_TRUE(report.converged);
    EXPECT_GT(relative_difference(x, right), 0.01);
    EXPECT_THAT(report.notes, Contains(HasSubstr("correct digit")));
    EXPECT_THAT(solve<double>(Doubles::tridiagonal(3, -1, 2, -1), {1, 1, 2}, {}).report.notes,
                testing::Not(Contains(HasSubstr("correct digit"))));
}

TEST(NamedNullSpace, IsTakenOutOfBAndX) {
    const Doubles a = free_chain(4);
    const std::vector<double> ones = local_part<double>({2, 2, 2, 2});
    for (const bool as_vector : {false, true}) {
        const Settings settings(Options().set("null-space", as_vector ? "auto" : "constant"));
        PreparedSystem<double> prepared(a.on_device(), settings, {{ones.data(), as_vector ? 1 : 0}});
        std::vector<double> x = ones;
        const Report report = solve_iteratively(prepared, local_part<double>({0, 1, 1, 2}).data(), x.data(), 1);
        EXPECT_TRUE(report.converged);
        EXPECT_NEAR(report.null_space_removed, 2 / std::sqrt(6.0), 1e-12);
        EXPECT_LE(relative_difference(joined(x), {-1.5, -0.5, 0.5, 1.5}), 1e-7);
    }
}

TEST(Diagnosis, AFloorFarAboveTheToleranceEndsTheSolveAndNamesOneThatIsMet) {
    if (messages_are_slow()) GTEST_SKIP() << "it takes too many messages";
    TestMatrix<double> a = free_chain(50);
    a.rows[0].emplace_back(0, 1e-7);
    const std::vector<double> b = random_vector<double>(50, 1);
    const Report report = solve(a, b, {{"rtol", "1e-12"}, {"cg-form", "classic"}}).report;
    EXPECT_FALSE(report.converged);
    EXPECT_EQ(report.attempts.size(), 1U);
    const std::string advised = report.diagnosis.substr(report.diagnosis.rfind(' ') + 1);
    EXPECT_TRUE(solve(a, b, {{"rtol", advised}, {"cg-form", "classic"}}).report.converged) << report.diagnosis;
}

TEST(Diagnosis, NeverAdvisesAnOptionThatWasGiven) {
    const auto a = TestMatrix<double>::grid(8, 0, 0.3);
    const std::vector<double> b = random_vector<double>(a.size(), 1);
    const Report report = solve(a, b, {{"max-iterations", "2"}, {"restart", "200"}, {"block-size", "2"}}).report;
    EXPECT_THAT(report.diagnosis, testing::HasSubstr("--near-null"));
    EXPECT_THAT(report.diagnosis, testing::Not(testing::ContainsRegex("--restart|--block-size")));
}

TEST(Diagnosis, NamesTheZeroDiagonalThatDefeatsMultigrid) {
    auto a = TestMatrix<double>::tridiagonal(1000, 1, 0, 1);
    const Report report =
        solve(a, random_vector<double>(1000, 1), {{"precond", "amg"}, {"max-iterations", "3"}}).report;
    EXPECT_THAT(report.diagnosis, testing::HasSubstr("strong diagonal"));
}

TEST(NamedNullSpace, IsRefusedIfOneFixedValueMakesTheMatrixRegular) {
    TestMatrix<double> a = free_chain(30);
    a.rows[0].emplace_back(0, 1e-3);
    EXPECT_THAT(
        [&] {
            solve(a, std::vector<double>(30, 1), {{"null-space", "constant"}});
        },
        testing::ThrowsMessage<InputError>(testing::HasSubstr("not one of this matrix")));
}

TEST(NamedNullSpace, OfAAloneLeavesBWhole) {
    TestMatrix<double> a = free_chain(12);
    for (Index i = 0; i < 12; ++i) {
        for (auto& entry : a.rows[i]) entry.second *= 1 + static_cast<double>(i);
    }
    std::vector<double> x(12);
    for (Index i = 0; i < 12; ++i) x[i] = std::pow(static_cast<double>(i) - 5.5, 3);
    const auto solution = solve(a, a.multiply(x), {{"null-space", "constant"}});
    EXPECT_EQ(solution.report.null_space_removed, 0);
    EXPECT_LE(relative_difference(solution.x, x), 1e-6);
}

}  // namespace
}  // namespace krylith::test
