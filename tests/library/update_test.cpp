#include "partition/hypergraph.hpp"
#include "support/caller.hpp"

namespace krylith::test {
namespace {

template <class T>
class LibraryUpdate : public testing::Test {};
TYPED_TEST_SUITE(LibraryUpdate, WideScalars);

TYPED_TEST(LibraryUpdate, SolvesWithTheNewValuesUnderEveryPreconditioner) {
    using T = TypeParam;
    const auto first = TestMatrix<T>::grid(messages_are_slow() ? 6 : 30, 30, 0);
    const auto second = TestMatrix<T>::grid(messages_are_slow() ? 6 : 30, 20, 0.5).times(1e-30);
    for (const char* preconditioner : {"auto", "chebyshev", "ilu", "amg"}) {
        if (messages_are_slow() && preconditioner != std::string_view("auto")) continue;
        Solver<PublicScalar<T>> solver(MPI_COMM_WORLD, on_the_test_device({{"precond", preconditioner}}));
        solver.setup(CallersRows(first).rows());
        EXPECT_EQ(checked_solve(solver, first).method, "cg");
        solver.update(CallersRows<T, std::int32_t>(second, 1).rows());
        const Report report = checked_solve(solver, second);
        EXPECT_TRUE(report.converged) << preconditioner;
        EXPECT_NE(report.method, "cg") << "the matrix has lost its symmetry";
    }
}

TEST(LibraryUpdates, NewTolerancesServeTheLaterSolves) {
    const auto a = TestMatrix<double>::grid(20, 30, 0);
    const CsrBlock<double> given = a.local_rows();
    const std::vector<double> b(given.rows(), 1.0);
    for (const char* working : {"auto", "1"}) {
        Solver<double> solver(MPI_COMM_WORLD, on_the_test_device({{"precond", "none"}, {"working-ranks", working}}));
        solver.setup(CsrRows<double>{given.offsets, given.columns, given.values});
        const auto solve = [&](double rtol, double atol, Index limit) {
            std::vector<double> x(b.size());
            solver.set_tolerances(rtol, atol, limit);
            return solver.solve(b, x);
        };
        const Report loose = solve(1e-2, 0, 1000);
        const Report tight = solve(1e-12, 0, 1000);
        EXPECT_TRUE(loose.converged && tight.converged);
        EXPECT_LT(loose.iterations, tight.iterations);
        EXPECT_LE(tight.relative_residual, 1e-12);
        EXPECT_EQ(tight.settings.get("rtol"), "1e-12");
        EXPECT_EQ(solve(1e-12, 0, 2).reason, "iteration_limit");
        EXPECT_EQ(solve(1e-12, 1e3, 1000).iterations, 0);
        EXPECT_THAT([&] { solver.set_tolerances(-1, 0, 10); }, refuses("--rtol"));
    }
}

/// With a repeated entry and a far one, whose value may be zero.
TestMatrix<double> untidy(double shift, double far) {
    auto a = TestMatrix<double>::grid(8, shift, 0.5);
    for (Index i = 0; i < a.size(); ++i) {
        a.rows[i].emplace_back((i + 30) % a.size(), far);
        a.rows[i].emplace_back(i, shift);
    }
    return a;
}

TEST(LibraryUpdates, KeepTheOwnersWhileZerosComeAndGo) {
    for (const std::string partition : {"rows", "given", "graph", "hypergraph"}) {
        if (partition == "hypergraph" && (!hypergraph_available() || messages_are_slow())) continue;
        Solver<double> solver(MPI_COMM_WORLD,
                              on_the_test_device({{"partition", partition == "given" ? "auto" : partition}}));
        solver.setup(CallersRows(untidy(30, 0)).rows(), partition == "given" ? dealt_owners(64) : std::vector<int>());
        const std::vector<int> owners = solver.owners();
        for (const auto& a : {untidy(40, 1), untidy(50, 0), untidy(60, -2)}) {
            solver.update(CallersRows(a).rows());
            const Report report = checked_solve(solver, a);
            EXPECT_TRUE(report.converged);
            EXPECT_EQ(report.partition, world().size() > 1 ? partition : "rows");
        }
        EXPECT_EQ(solver.owners(), owners);
    }
}

TEST(LibraryUpdates, ThatAreRefusedLeaveTheOldMatrix) {
    const auto a = TestMatrix<double>::grid(6, 30, 0);
    Solver<double> solver(MPI_COMM_WORLD, on_the_test_device());
    const auto update_to = [&](const TestMatrix<double>& next) {
        return [&solver, next] { solver.update(CallersRows(next).rows()); };
    };
    EXPECT_THAT(update_to(a), refuses("call setup first"));
    solver.setup(CallersRows(a).rows(), dealt_owners(36));

    auto other = a.times(2);
    other.rows[35][0].first = 7;
    EXPECT_THAT(update_to(other), refuses("a new pattern needs a new setup"));
    EXPECT_THAT(update_to(TestMatrix<double>::grid(5, 30, 0)), refuses("a new pattern needs a new setup"));
    other = a.times(2);
    other.rows[35][0].second = NAN;
    EXPECT_THAT(update_to(other), refuses("not finite"));
    solver.set_near_null(span_of(callers_part(std::vector<double>(36, NAN))));
    EXPECT_THAT(update_to(a.times(2)), refuses("near-null"));
    EXPECT_TRUE(checked_solve(solver, a).converged);

    solver.set_near_null({}, 0);
    update_to(a.times(2))();
    EXPECT_TRUE(checked_solve(solver, a.times(2)).converged);
}

TEST(LibraryUpdates, StartFromTheAttemptThatLastConverged) {
    if (messages_are_slow()) GTEST_SKIP() << "too slow on ranks that take turns on a GPU";
    const auto a = TestMatrix<double>::tridiagonal(3000, -1, 2, -1);
    Solver<double> solver(MPI_COMM_WORLD, on_the_test_device({{"partition", "rows"}}));
    solver.setup(CallersRows(a).rows());
    const Report first = checked_solve(solver, a);
    EXPECT_GT(first.attempts.size(), 1);
    solver.update(CallersRows(a.times(4)).rows());
    const Report second = checked_solve(solver, a.times(4));
    EXPECT_TRUE(second.converged);
    EXPECT_EQ(second.attempts.size(), 1);
    EXPECT_EQ(second.preconditioner, first.preconditioner);
}

}  // namespace
}  // namespace krylith::test
