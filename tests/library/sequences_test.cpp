#include <numeric>

#include "precond/direct/factors.hpp"
#include "strategy/iterative_solve.hpp"
#include "support/caller.hpp"
#include "support/scratch.hpp"

namespace krylith::test {
namespace {

using testing::Contains;
using testing::HasSubstr;
using Doubles = TestMatrix<double>;

/// Diffusion on a square with six stiff patches, each of which makes one small eigenvalue. A complex one is the same
/// with a phase for each unknown. Without `walls` the constants are its null space. The rest of the coefficient is
/// random, within `roughness` digits of 1.
template <class T>
TestMatrix<T> patches(double stiffness, double wind = 0, bool walls = true, double roughness = 0) {
    constexpr Index edge = 24;
    const auto k = [&](Index i) {
        const Index x = i % edge;
        const Index y = i / edge;
        const Index patch = 1 + x / 7 + y / 11;
        return x % 7 >= 3 && x % 7 < 6 && x < 21 && y % 11 >= 4 && y % 11 < 8 ? stiffness * static_cast<double>(patch)
                                                                              : std::pow(10, roughness * noise(1, i));
    };
    const auto phase = [](Index i) { return is_complex<T> ? from_parts<T>(std::cos(i), std::sin(i)) : T{1}; };
    TestMatrix<T> a{std::vector<typename TestMatrix<T>::Row>(edge * edge)};
    for (Index i = 0; i < a.size(); ++i) {
        double diagonal = 0;
        for (const Index j : {i - edge, i - 1, i + 1, i + edge}) {
            const bool inside = j >= 0 && j < a.size() && (j / edge == i / edge || j % edge == i % edge);
            const double weight = inside ? 2 / (1 / k(i) + 1 / k(j)) + (j < i ? wind : 0) : walls ? 1 : 0;
            diagonal += weight;
            if (inside) a.rows[i].emplace_back(j, -weight * phase(i) * conjugate(phase(j)));
        }
        a.rows[i].emplace_back(i, diagonal);
    }
    return a;
}

/// A source that moves along the rows, and sums to zero.
template <class T>
std::vector<T> source(Index rows, double time) {
    std::vector<T> b(rows);
    for (Index i = 0; i < rows; ++i) {
        const double distance = static_cast<double>(i) / static_cast<double>(rows) - time;
        b[i] = from_parts<T>(std::exp(-10 * distance * distance), std::sin(distance));
    }
    const T mean = std::accumulate(b.begin(), b.end(), T{0}) / static_cast<double>(rows);
    for (T& entry : b) entry -= mean;
    return b;
}

Options recycling(Options options) {
    return on_the_test_device(options.given().contains("recycle") ? options : options.set("recycle", "auto"));
}

/// A time loop, which checks each x and takes it as the next guess.
template <class T>
struct Loop {
    Loop(const TestMatrix<T>& matrix, const Options& options)
        : a(matrix), x(a.size(), T{0}), solver(MPI_COMM_WORLD, recycling(options)) {
        const CsrBlock<T> rows = a.local_rows();
        solver.setup({rows.offsets, rows.columns, as_public(rows.values)});
    }

    void update(const TestMatrix<T>& matrix) { solver.update(CallersRows(a = matrix).rows()); }

    Index step(const std::vector<T>& b) {
        std::vector<T> own_b = local_part(b);
        std::vector<T> own_x = local_part(x);
        report = solver.solve(as_public(own_b), as_public(own_x));
        x = joined(own_x);
        EXPECT_TRUE(report.converged) << report.diagnosis;
        EXPECT_LE(a.relative_residual(b, x), 1.05e-8);
        return report.iterations;
    }
    Index step(double time) { return step(source<T>(a.size(), time)); }
    Index unrelated_step() {
        x.assign(x.size(), T{0});
        return step(random_vector<T>(a.size(), ++seed));
    }

    TestMatrix<T> a;
    std::vector<T> x;
    Solver<PublicScalar<T>> solver;
    Report report;
    std::uint64_t seed = 0;
};

auto tells_of(const char* words) { return Contains(HasSubstr(words)); }

/// Every one of them makes hundreds of steps.
class Sequence : public testing::Test {
    void SetUp() override {
        if (messages_are_slow()) GTEST_SKIP() << "messages are slow";
    }
};

template <class T>
class AnySequence : public Sequence {};
TYPED_TEST_SUITE(AnySequence, WideScalars);

TYPED_TEST(AnySequence, StartsFromEarlierSolutionsWhileValuesAndUnitsChange) {
    using T = TypeParam;
    for (const double wind : {0.0, 0.5}) {
        Loop<T> loop(patches<T>(1, wind), {{"precond", "ilu"}});
        Index most = loop.step(0.3);
        for (int step = 1; step < 12; ++step) {
            // The rows come to differ so much that the matrix is scaled.
            loop.update(patches<T>(step < 2 ? 1 : 1000 + step, wind).times(std::pow(1e9, step % 3)));
            loop.x.assign(loop.x.size(), T{0});
            most = std::max(most, loop.step(0.3 + 0.005 * step));
        }
        EXPECT_LE(loop.report.iterations, most * 6 / 10) << wind;
        EXPECT_THAT(loop.report.notes, tells_of("earlier solutions"));
    }
}

TYPED_TEST(AnySequence, DeflatesAFewSmallEigenvaluesAcrossUpdates) {
    using T = TypeParam;
    for (const auto& [method, precision] : {std::pair("cg", "double"),
                                            {"cg", "mixed"},
                                            {"gmres", "double"},
                                            {"gmres", "mixed"},
                                            {"bicgstab", "double"}}) {
        const bool is_cg = method == std::string_view("cg");
        const auto matrix = [&](double growth) { return patches<T>((is_cg ? 1e4 : 100) * growth, is_cg ? 0 : 0.05); };
        Loop<T> loop(matrix(1), {{"method", method}, {"precond", "jacobi"}, {"precision", precision}});
        const Index first = loop.unrelated_step();
        loop.unrelated_step();
        loop.update(matrix(1.5));
        EXPECT_LE(loop.unrelated_step(), first * 6 / 10) << method << " " << precision;
        EXPECT_THAT(loop.report.notes, tells_of("slow modes"));
    }
}

TEST_F(Sequence, GoesOnWithoutModesThatNoLongerFit) {
    Loop<double> loop(patches<double>(1e4), {{"precond", "jacobi"}});
    loop.unrelated_step();
    loop.unrelated_step();
    loop.update(patches<double>(1, 0, true, 4));
    loop.unrelated_step();
    EXPECT_THAT(loop.report.notes, tells_of("until that failed"));
    EXPECT_EQ(loop.report.attempts.front().ending, "deflation gained too little");
}

TEST_F(Sequence, IsIndependentSolvesWhenTurnedOffAndBeginsAsThey) {
    const Doubles a = patches<double>(1e4);
    const Options options{{"precond", "jacobi"}, {"cg-form", "classic"}};
    Loop<double> on(a, options);
    Loop<double> off(a, Options(options).set("recycle", "off"));
    const std::vector<double> b = random_vector<double>(a.size(), 1);
    const Index steps = on.step(b);
    for (int round = 0; round < 2; ++round) {
        off.x.assign(a.size(), 0);
        EXPECT_EQ(off.step(b), steps);
        EXPECT_EQ(off.x, on.x);
        EXPECT_THAT(off.report.notes, Not(tells_of("earlier")));
    }
    on.x = random_vector<double>(a.size(), 2);
    EXPECT_LE(on.step(b), 1) << "a guess that is of no use is left out";
}

TEST_F(Sequence, FollowsTwoFamiliesASuddenChangeAndWorkingRanks) {
    Loop<double> loop(patches<double>(1), {{"precond", "amg"}, {"working-ranks", "1"}});
    const Index first = loop.step(0.1);
    for (const double place : {0.1, 0.3}) {
        for (int step = 0; step < 12; ++step) EXPECT_LE(loop.step(place + 0.5 * (step % 2) + 0.001 * step), first + 2);
        EXPECT_LE(loop.report.iterations, first / 3);
    }
}

// Otherwise a time loop would add up errors that are as large as its changes.
TEST_F(Sequence, TakesAStepFromACombinationThatOnlyJustPasses) {
    Loop<double> loop(Doubles::grid(12, 0.1, 0), {{"precond", "jacobi"}});
    std::vector<double> b = random_vector<double>(loop.a.size(), 1);
    loop.step(b);
    for (double& entry : b) entry *= 1 + 1e-6;
    EXPECT_EQ(loop.step(b), 1);
    EXPECT_LE(loop.report.residual_history.front(), 1e-8);
}

TEST_F(Sequence, KeepsTheGuessesPartInANullSpace) {
    for (const char* null_space : {"auto", "constant"}) {
        Loop<double> loop(patches<double>(100, 0, false), {{"precond", "amg"}, {"null-space", null_space}});
        const Index first = loop.step(0.3);
        const auto mean = [&] { return std::accumulate(loop.x.begin(), loop.x.end(), 0.0) / std::ssize(loop.x); };
        for (int step = 1; step < 30; ++step) {
            const double before = mean();
            loop.step(0.3 + 0.005 * step);
            if (step > 5) {
                EXPECT_NEAR(mean(), before, 0.01);
            }
        }
        EXPECT_LE(loop.report.iterations, first / 2);
    }
}

TEST_F(Sequence, ServesSeveralRightHandSidesOfATranspose) {
    const Doubles a = patches<double>(1, 0.5);
    Solver<double> solver(MPI_COMM_WORLD, recycling({{"precond", "amg"}, {"transpose", "t"}}));
    solver.setup(CallersRows(a).rows());
    std::vector<Index> counts;
    for (int step = 0; step < 8; ++step) {
        std::vector<double> b;
        for (int side = 0; side < 4; ++side)
            std::ranges::copy(local_part(source<double>(a.size(), 0.25 * side + 0.002 * step)), std::back_inserter(b));
        std::vector<double> x(b.size());
        const Report report = solver.solve(b, x, 4);
        EXPECT_TRUE(report.converged);
        counts.push_back(report.iterations);
    }
    EXPECT_LE(counts.back(), counts.front() / 2);
}

TEST_F(Sequence, NoticesThatAnOperatorHasChanged) {
    Loop<double> loop(Doubles::grid(16, 0.1, 0), {{"direct", "never"}});
    LinearOperator<double> now = as_operator(loop.a);
    loop.solver.setup({now.rows, [&](auto x, auto y, CudaStream stream) { now.apply(x, y, stream); }});
    const Index first = loop.step(0.3);
    for (int step = 1; step < 10; ++step) {
        now = as_operator(loop.a = Doubles::grid(16, 0.1 + 0.001 * step, 0));
        loop.step(0.3);
    }
    EXPECT_LE(loop.report.iterations, first / 3);
}

TEST_F(Sequence, GoesOnAfterARefusalAFailureAndAResume) {
    const Scratch folder;
    Loop<double> loop(Doubles::grid(16, 0.1, 0),
                      {{"precond", "jacobi"}, {"max-iterations", "100"}, {"checkpoint", folder.path("saved")}});
    const Index first = loop.step(0.3);
    std::vector<double> x = local_part(loop.x);
    EXPECT_THAT([&] { loop.solver.solve(local_part(std::vector(loop.x.size(), HUGE_VAL)), x); }, refuses("not finite"));
    for (int step = 1; step < 4; ++step) loop.step(0.3 + 0.01 * step);

    loop.solver.stop_when([](const Status& /*status*/) { return true; });
    const Report stopped = loop.solver.solve(local_part(source<double>(loop.a.size(), 0.34)), x);
    EXPECT_TRUE(stopped.checkpointed);
    loop.solver.stop_when({});
    EXPECT_LT(loop.step(0.34), first * 3 / 4);
    EXPECT_THAT(loop.report.notes, tells_of("resumed"));

    const Doubles sound = loop.a;
    loop.update(Doubles::grid(16, -2, 0));
    EXPECT_FALSE(checked_solve(loop.solver, loop.a).converged);
    loop.solver.remove_checkpoint();
    loop.update(sound);
    loop.step(0.35);
}

/// Solves with unrelated right-hand sides, and gives the allocations and the steps of each.
std::vector<std::pair<Index, Index>> costs(const Doubles& a, const Options& options, bool recycles, int solves) {
    const Settings settings(options);
    PreparedSystem<double> prepared(a.on_device(), settings);
    if (recycles) prepared.recycle();
    std::vector<std::pair<Index, Index>> found;
    for (int seed = 0; seed < solves; ++seed) {
        const std::vector<double> b = local_part(random_vector<double>(a.size(), seed));
        std::vector<double> x(b.size());
        const Index before = context().device().allocations();
        const Index steps = solve_iteratively(prepared, b.data(), x.data(), 1).iterations;
        found.emplace_back(context().device().allocations() - before, steps);
    }
    return found;
}

TEST_F(Sequence, OfUnrelatedSolvesTakesTheSameStepsAndSoonNoMoreMemory) {
    for (const char* preconditioner : {"amg", "jacobi"}) {
        const Options options{{"precond", preconditioner}, {"cg-form", "classic"}};
        const auto off = costs(Doubles::grid(24, 0, 0), options, false, 16);
        const auto on = costs(Doubles::grid(24, 0, 0), options, true, 16);
        for (std::size_t i = 0; i < on.size(); ++i) {
            EXPECT_EQ(on[i].second, off[i].second);
            if (i > 0) {
                EXPECT_LE(on[i].first - off[i].first, i % 4 == 0 && i < 12 ? 1 : i == 1 ? 1 : 0) << i;
            }
        }
    }
}

TEST_F(Sequence, OfDirectSolvesCostsNothing) {
    const Options options{{"method", "lu"}};
    if (!has_mumps()) GTEST_SKIP() << "there is no sparse direct solver";
    costs(Doubles::grid(8, 0, 0), options, false, 1);  // the first may allocate for the context
    EXPECT_EQ(costs(Doubles::grid(8, 0, 0), options, true, 3), costs(Doubles::grid(8, 0, 0), options, false, 3));
}

}  // namespace
}  // namespace krylith::test
