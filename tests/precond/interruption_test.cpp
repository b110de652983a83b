#include "precond/interruption.hpp"

#include <future>
#include <krylith/error.hpp>

#include "precond/amg/amg.hpp"
#include "strategy/iterative_solve.hpp"
#include "support/relay.hpp"
#include "support/systems.hpp"

namespace krylith::test {
namespace {

TEST(Interruption, LeavesWorkBehindThatOneRankHasNotFinished) {
    std::promise<void> release;
    const auto work = [released = release.get_future().share(), waits = world().rank() == 0] {
        if (waits) released.wait();
        return 1;
    };
    const Interruption interruption([] { return true; }, 0);
    EXPECT_THROW(Interruption::run_aside(world(), work), Interrupted);
    release.set_value();
}

TEST(Interruption, HandsOnTheResultOrTheErrorOfWorkThatIsLeftToEnd) {
    const Interruption interruption([] { return false; }, 0);
    EXPECT_EQ(Interruption::run_aside(world(), [] { return 7; }), 7);
    const auto failing = [fails = world().rank() == 0] { return fails ? throw MachineError("no room") : 0; };
    EXPECT_THROW(Interruption::run_aside(world(), failing), MachineError);
}

TEST(Interruption, CutsMultigridShortOnlyAfterItsGrace) {
    const System<double> system = TestMatrix<double>::grid(20, 0, 0).on_device();
    const auto set_up = [&](double grace_seconds) {
        const Interruption interruption([] { return true; }, grace_seconds);
        return make_amg<double>({.a = &system.matrix(), .hermitian = true});
    };
    EXPECT_THROW(set_up(0), Interrupted);
    EXPECT_NE(set_up(HUGE_VAL), nullptr);
}

TEST(Interruption, OfALaterAttemptLeavesAStateThatResumesWithThatAttempt) {
    if (messages_are_slow()) GTEST_SKIP() << "too slow on ranks that take turns on a GPU";
    const auto a = TestMatrix<double>::tridiagonal(2000, -1, 2, -1);
    const Settings settings(Options{{"partition", "rows"}, {"direct", "never"}});
    const std::vector<double> whole_b = random_vector<double>(a.size(), 1);
    const std::vector<double> b = local_part(whole_b);
    std::vector<double> x(b.size(), 0);
    bool cut = false;
    StateRelay observer;
    observer.stops = [&] { return std::exchange(cut, false); };
    const auto run = [&] {
        PreparedSystem<double> prepared(a.on_device(), settings);
        return solve_iteratively(prepared, b.data(), x.data(), 1, &observer);
    };
    const Report first = [&] {
        const Interruption interruption([&] { return cut = true; }, 0);
        return run();
    }();
    EXPECT_EQ(first.reason, "stopped");
    EXPECT_NEAR(a.relative_residual(whole_b, joined(x)), first.relative_residual, 1e-8);

    const Report resumed = run();
    EXPECT_TRUE(resumed.converged);
    ASSERT_EQ(resumed.attempts.size(), 2U);
    EXPECT_EQ(resumed.attempts[1].preconditioner, "amg");
    EXPECT_EQ(resumed.iterations, first.iterations + resumed.attempts[1].iterations);
}

}  // namespace
}  // namespace krylith::test
