#include <gmock/gmock.h>

#include "io/digest.hpp"
#include "strategy/iterative_solve.hpp"
#include "support/attempts.hpp"
#include "support/relay.hpp"
#include "support/systems.hpp"

namespace krylith::test {
namespace {

using Doubles = TestMatrix<double>;
constexpr int never = 1'000'000;

/// A solve that is stopped at every `period`-th pause, and goes on from a new set-up. Every other one has its rows
/// dealt out in turn, if `scatters`.
struct Relay {
    Doubles a;
    Options options;
    int columns = 1;
    bool scatters = false;
    int most_stops = never;
    int stripe = 1;  ///< the rows that are dealt out together
    bool recycles = true;

    int runs = 0;
    std::vector<double> x{};

    Report run(int period) {
        const Settings settings(options);
        std::vector<double> b;
        for (int j = 0; j < columns; ++j)
            std::ranges::copy(local_part(random_vector<double>(a.size(), j)), std::back_inserter(b));
        std::vector<int> owners(b.size() / columns);
        for (int row = 0; int& owner : owners) owner = row++ / stripe % context().ranks().size();
        x.assign(b.size(), 0);

        int pauses = 0;
        StateRelay observer;
        observer.recycles = recycles;
        observer.stops = [&] { return ++pauses % period == 0 && runs <= most_stops; };
        for (runs = 1;; ++runs) {
            const bool moves = scatters && runs % 2 == 0;
            const RowLayout layout{.owners = moves ? std::optional(owners) : std::nullopt};
            PreparedSystem<double> prepared(System<double>::from_rows(context(), a.local_rows(), layout), settings);
            Report report = solve_iteratively(prepared, b.data(), x.data(), columns, &observer);
            if (report.reason == "stopped") continue;
            for (int j = 0; j < columns && report.converged; ++j) {
                const auto first = x.begin() + j * std::ssize(owners);
                const auto whole = joined(std::vector(first, first + std::ssize(owners)));
                EXPECT_LE(a.relative_residual(random_vector<double>(a.size(), j), whole), 1.01e-8);
            }
            return report;
        }
    }
};

TEST(Resume, CostsNextToNoIterationsWhateverThePartition) {
    if (messages_are_slow()) GTEST_SKIP() << "too slow on ranks that take turns on a GPU";
    for (const Options& method : std::vector<Options>{{{"method", "cg"}, {"cg-form", "classic"}},
                                                      {{"method", "cg"}, {"precision", "mixed"}},
                                                      {{"method", "cg"}, {"cg-form", "pipelined"}},
                                                      {{"method", "minres"}},
                                                      {{"method", "bicgstab"}},
                                                      {{"method", "gmres"}, {"restart", "20"}, {"basis", "dcgs2"}}}) {
        Relay relay{Doubles::grid(16, 0.01, 0), Options(method).set("precond", "jacobi"), 2, true};
        const Report alone = relay.run(never);
        const Report resumed = relay.run(2);
        EXPECT_TRUE(resumed.converged);
        EXPECT_GT(relay.runs, 3);
        EXPECT_NEAR(resumed.iterations, alone.iterations, 0.15 * alone.iterations) << method.get("method");
        EXPECT_NEAR(resumed.residual_history[10], alone.residual_history[10], 1e-4);
        EXPECT_EQ(resumed.attempts.size(), 1U);
    }
}

TEST(Resume, KeepsTheDirectionOfAScaledSystem) {
    if (messages_are_slow()) GTEST_SKIP() << "it takes too many messages";
    for (const int columns : {1, 3}) {
        Relay relay{Doubles::grid(16, 0.01, 0), {{"cg-form", "classic"}, {"precond", "jacobi"}}, columns, true};
        for (Index i = 0; i < 16; ++i) relay.a.rows[i] = {{i, -1}};
        for (Index i = 1; i <= 16; ++i) relay.a.rows[256 - i].emplace_back(256 - i, 1e20);
        const Report alone = relay.run(never);
        const Report resumed = relay.run(2);
        EXPECT_TRUE(resumed.converged);
        EXPECT_GT(relay.runs, 2);
        EXPECT_NEAR(resumed.iterations, alone.iterations, 0.1 * alone.iterations);
    }
}

TEST(Resume, CapturingTheStateDoesNotAlterTheSolve) {
    if (messages_are_slow()) GTEST_SKIP() << "too slow on ranks that take turns on a GPU";
    Relay relay{Doubles::grid(12, 0.01, 0), {{"precond", "ilu"}, {"precision", "mixed"}}};
    relay.run(never);
    EXPECT_EQ(joined(relay.x), solve(relay.a, random_vector<double>(relay.a.size(), 0), relay.options).x);
}

TEST(Resume, KeepsTheDirectionWithTheSamePreconditioner) {
    if (messages_are_slow()) GTEST_SKIP() << "too slow on ranks that take turns on a GPU";
    Relay relay{Doubles::grid(24, 0.001, 0), {{"precond", "ilu"}}};
    const Index alone = relay.run(never).iterations;
    EXPECT_NEAR(relay.run(1).iterations, alone, 1);
}

TEST(Resume, RestartsWithAnotherPreconditioner) {
    if (messages_are_slow() || world().size() == 1) GTEST_SKIP() << "it needs several ranks that share no GPU";
    Relay relay{Doubles::grid(24, 0.001, 0), {{"precond", "ilu"}}};
    relay.scatters = true;
    const Report report = relay.run(4);
    EXPECT_TRUE(report.converged);
    EXPECT_THAT(report.notes, testing::Contains(testing::HasSubstr("restarted")));
}

TEST(Resume, MakesUpForARestartWithAnotherPreconditioner) {
    // One rank has no other partition, and more ranks than cores take long over this many solves.
    if (messages_are_slow() || context().ranks().size() == 1 || context().ranks().size() > 3)
        GTEST_SKIP() << "it needs two or three ranks that share no GPU";
    for (const double sign : {1, -1}) {
        for (const Options& method : std::vector<Options>{{{"method", "cg"}, {"precision", "double"}},
                                                          {{"method", "cg"}, {"precision", "mixed"}},
                                                          {{"method", "minres"}},
                                                          {{"method", "bicgstab"}}}) {
            Relay relay{
                Doubles::grid(72, 0.0001, 0).times(sign), Options(method).set("precond", "ilu"), 1, true, 1, 12 * 72};
            const Index alone = relay.run(never).iterations;
            const Report resumed = relay.run(6);
            EXPECT_THAT(resumed.notes, testing::Contains(testing::HasSubstr("restarted")));
            EXPECT_LE(resumed.iterations, 1.3 * alone);
            relay.recycles = false;
            EXPECT_LT(resumed.iterations, relay.run(6).iterations) << method.get("method");
        }
    }
}

TEST(Resume, KeepsTheDirectionsOfABatch) {
    if (messages_are_slow()) GTEST_SKIP() << "too slow on ranks that take turns on a GPU";
    for (Options options : std::vector<Options>{{{"method", "cg"}, {"cg-form", "classic"}, {"precision", "double"}},
                                                {{"method", "cg"}, {"cg-form", "classic"}, {"precision", "mixed"}},
                                                {{"method", "cg"}, {"cg-form", "pipelined"}},
                                                {{"method", "minres"}},
                                                {{"method", "bicgstab"}},
                                                {{"method", "gmres"}, {"restart", "40"}, {"basis", "dcgs2"}}}) {
        SCOPED_TRACE(options.get("method"));
        options.set("precond", "jacobi").set("partition", "rows");
        Relay one{Doubles::grid(30, 0.01, 0), options};
        Relay relay{one.a, options, 10, true};
        const Report alone = relay.run(never);
        EXPECT_LT(alone.communication.reductions, 3 * one.run(never).communication.reductions);
        const Report resumed = relay.run(1);
        EXPECT_TRUE(resumed.converged);
        EXPECT_NEAR(resumed.iterations, alone.iterations, options.get("method") == "bicgstab" ? 10 : 3);
        EXPECT_NEAR(resumed.residual_history[0], 1, 1e-6);
        EXPECT_LT(resumed.communication.reductions, 1.3 * alone.communication.reductions);
    }
}

TEST(Resume, KeepsTheEarlierAttempts) {
    if (messages_are_slow()) GTEST_SKIP() << "too slow on ranks that take turns on a GPU";
    Relay relay{Doubles::tridiagonal(3000, -1, 2.000001, -1), {{"partition", "rows"}, {"cg-form", "classic"}}};
    const Report alone = relay.run(never);
    const Report resumed = relay.run(1);
    ASSERT_GT(alone.attempts.size(), 1U);
    EXPECT_TRUE(resumed.converged);
    ASSERT_EQ(resumed.attempts.size(), alone.attempts.size());
    EXPECT_EQ(resumed.attempts.front().iterations, alone.attempts.front().iterations);
    EXPECT_EQ(resumed.preconditioner, alone.preconditioner);
}

TEST(Resume, FindsItsPlaceInAnotherFallbackSequence) {
    const AttemptSpec lu = attempt_of("lu", "none", {1, 1e6, 2});
    FallbackSequence first({attempt_of("cg", "jacobi"), attempt_of("cg", "amg"), attempt_of("gmres", "schwarz"), lu});
    FallbackSequence reordered({attempt_of("cg", "amg"), attempt_of("cg", "jacobi"), lu});
    EXPECT_TRUE(reordered.follow(first.history()));
    EXPECT_EQ(reordered.attempt().preconditioner_name(), "jacobi");
    reordered.advance(1);
    EXPECT_EQ(reordered.attempt().preconditioner_name(), "amg");

    first.advance(1);
    first.advance(1);
    FallbackSequence shorter({attempt_of("cg", "amg"), attempt_of("cg", "jacobi"), lu});
    EXPECT_FALSE(shorter.follow(first.history()));
    EXPECT_EQ(shorter.attempt().method_name(), "lu");
}

TEST(Resume, ARaisedLimitReopensAnAttemptThatWasTooSlow) {
    const std::vector<AttemptSpec> attempts{attempt_of("cg", "ilu"), attempt_of("gmres", "ilu")};
    FallbackSequence first(attempts);
    ASSERT_TRUE(first.objection({.steps = 210, .projected = HUGE_VAL, .allowed = 50}));
    first.advance(50);
    FallbackHistory history = first.history();
    EXPECT_FALSE(first.advance(5000));

    history.forget_limit(260);
    FallbackSequence resumed(attempts);
    resumed.follow(history);
    EXPECT_TRUE(resumed.advance(5000));
    EXPECT_EQ(resumed.attempt().method_name(), "cg");
}

TEST(Resume, ARaisedLimitKeepsTheOrderOfTheAttemptsThatWereTooSlow) {
    FallbackHistory history{{{"gmres", "jacobi", HUGE_VAL}, {"gmres", "ilu", 1200}, {"gmres", "amg"}}, 2};
    history.forget_limit(1000);
    FallbackSequence resumed({attempt_of("gmres", "jacobi"), attempt_of("gmres", "ilu"), attempt_of("gmres", "amg")});
    resumed.follow(history);
    EXPECT_TRUE(resumed.advance(5000));
    EXPECT_EQ(resumed.attempt().preconditioner_name(), "ilu");
}

TEST(Resume, FingerprintsAreAStoredFormat) {
    const Communicator& ranks = context().ranks();
    EXPECT_EQ(io::digest(ranks, Doubles::tridiagonal(9, -1, 2, -3).local_rows()), 10617414032101497148U);
    EXPECT_EQ(io::digest("krylith"), 15578019415145283265U);
}

}  // namespace
}  // namespace krylith::test
