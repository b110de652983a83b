#include "solver/engine.hpp"
#include "support/systems.hpp"

namespace krylith::test {
namespace {

using Real = TestMatrix<double>;
using Columns = std::vector<std::vector<double>>;

/// Leaves the solutions in `x`, which comes as the guesses.
Report solve_all(const Real& a, const Columns& b, Columns& x, const Options& options, const Monitor& monitor = {}) {
    const Settings settings(options);
    Engine<double> engine(a.on_device(), settings);
    std::vector<double> sides;
    std::vector<double> iterates;
    for (std::size_t j = 0; j < b.size(); ++j) {
        std::ranges::copy(local_part(b[j]), std::back_inserter(sides));
        std::ranges::copy(local_part(x[j]), std::back_inserter(iterates));
    }
    Report report = engine.solve(sides.data(), iterates.data(), static_cast<int>(b.size()), monitor);
    const Index rows = engine.system().user_rows();
    for (Index j = 0; j < std::ssize(b); ++j)
        x[j] = joined(std::vector(iterates.begin() + j * rows, iterates.begin() + (j + 1) * rows));
    return report;
}

Columns random_columns(const Real& a, int count) {
    Columns b;
    for (int j = 0; j < count; ++j) b.push_back(random_vector<double>(a.size(), j));
    return b;
}

TEST(SeveralSides, ShareTheMessagesOfOneSolve) {
    const Real a = Real::grid(messages_are_slow() ? 15 : 45, 0.2, 0);
    for (const char* preconditioner : {"jacobi", "amg"}) {
        for (const char* precision : {"double", "mixed"}) {
            const Options options{{"method", "cg"},
                                  {"cg-form", "classic"},
                                  {"precond", preconditioner},
                                  {"precision", precision},
                                  {"partition", "rows"}};
            const Columns b = random_columns(a, 8);
            Columns x(8, std::vector<double>(a.size()));
            const Report together = solve_all(a, b, x, options);
            const Report alone = solve(a, b[0], options).report;
            EXPECT_TRUE(together.converged);
            for (int j = 0; j < 8; ++j) EXPECT_LE(a.relative_residual(b[j], x[j]), 1e-8);
            EXPECT_NEAR(together.iterations, alone.iterations, 4);
            EXPECT_EQ(together.attempts.at(0).iterations, together.iterations);
            EXPECT_LT(together.communication.reductions, 2 * alone.communication.reductions);
        }
    }
}

TEST(SeveralSides, EachKeepsItsOwnScaleAndGuess) {
    if (messages_are_slow()) GTEST_SKIP();
    const Real a = Real::grid(21, 0.2, 0).times(1e40);
    Columns b = random_columns(a, 11);
    Columns x(11, std::vector<double>(a.size()));
    for (double& entry : b[1]) entry *= 1e-100;
    for (double& entry : b[2]) entry *= 1e100;
    b[3] = x[3];
    x[3][7] = 1;
    x[4] = random_vector<double>(a.size(), 99);
    b[4] = a.multiply(x[4]);
    x[9][5] = 1e250;
    const std::vector<double> exact = x[4];

    EXPECT_TRUE(solve_all(a, b, x, {{"precond", "jacobi"}}).converged);
    EXPECT_EQ(x[3], b[3]);
    EXPECT_EQ(x[4], exact);
    for (const int j : {0, 1, 2, 5, 9, 10}) EXPECT_LE(a.relative_residual(b[j], x[j]), 1e-8);
}

TEST(SeveralSides, TheLimitAndTheMonitorStopThemAll) {
    const Real a = Real::grid(45, 0.05, 0);
    const Columns b = random_columns(a, 4);
    const Columns zeros(4, std::vector<double>(a.size()));
    Options options{{"method", "cg"}, {"cg-form", "classic"}, {"precond", "jacobi"}};
    Columns x = zeros;
    const Report stopped = solve_all(a, b, x, options, [](const Status& status) { return status.iterations >= 16; });
    EXPECT_EQ(stopped.reason, "stopped");
    for (int j = 0; j < 4; ++j) EXPECT_LT(a.relative_residual(b[j], x[j]), 0.5);

    x = zeros;
    const Report limited = solve_all(a, b, x, options.set("max-iterations", 10));
    EXPECT_EQ(limited.reason, "iteration_limit");
    EXPECT_EQ(limited.iterations, 10);
}

}  // namespace
}  // namespace krylith::test
