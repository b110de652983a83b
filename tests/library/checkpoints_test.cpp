#include "support/caller.hpp"
#include "support/scratch.hpp"

namespace krylith::test {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;
using Doubles = TestMatrix<double>;

Options saving_in(const Scratch& folder, Options options = {}) {
    options.set("method", "cg").set("precond", "jacobi").set("cg-form", "classic");
    return on_the_test_device(options.set("checkpoint", folder.path("Saved")));
}

TEST(LibraryCheckpoint, LetsOneSolverGoOnAfterEachTimeLimit) {
    const Scratch folder;
    const Doubles a = Doubles::grid(12, 0.01, 0);
    Solver<double> solver(world().handle(), saving_in(folder, {{"time-limit", "0"}}));
    solver.setup(CallersRows<double, std::int32_t>(a, 1).rows());
    int stops = 0;
    Report report;
    while ((report = checked_solve(solver, a)).checkpointed && stops < 50) ++stops;
    EXPECT_TRUE(report.converged);
    EXPECT_GT(stops, 2);
    EXPECT_NEAR(report.iterations,
                solve(a, random_vector<double>(a.size(), 1), {{"cg-form", "classic"}}).report.iterations, 2);
    EXPECT_THAT(folder.names(), IsEmpty());
}

TEST(LibraryCheckpoint, IsWrittenWhenOneRankStopsTheSolveAndRefusedForOtherValues) {
    const Scratch folder;
    const Doubles a = Doubles::grid(12, 0.01, 0);
    Solver<double> first(world().handle(), saving_in(folder));
    first.setup(CallersRows(a).rows());
    first.stop_when([](const Status& /*status*/) { return on_last_rank(); });
    EXPECT_TRUE(checked_solve(first, a).checkpointed);
    first.stop_when({});
    first.interrupt_when([] { return on_last_rank() ? "the tide came in" : ""; });
    EXPECT_THAT(checked_solve(first, a).diagnosis, testing::StartsWith("the tide came in"));

    Solver<double> second(world().handle(), saving_in(folder, {{"keep-checkpoint", "true"}}));
    second.setup(CallersRows(a.times(3)).rows(), dealt_owners(a.size()));
    EXPECT_THAT([&] { checked_solve(second, a.times(3)); }, refuses("its matrix has other entries"));
    second.update(CallersRows(a).rows());
    EXPECT_THAT(checked_solve(second, a).notes, Contains(HasSubstr("after iteration 8")));
    EXPECT_THAT(folder.names(), SizeIs(1));
    second.setup(CallersRows(a.times(5)).rows());
    EXPECT_TRUE(checked_solve(second, a.times(5)).converged);
    second.remove_checkpoint();
    EXPECT_THAT(folder.names(), IsEmpty());
}

TEST(LibraryCheckpoint, NeverVouchesForWhatAnotherOperatorFinished) {
    const Scratch folder;
    const Doubles a = Doubles::grid(6, 1, 0);
    const std::vector<double> whole = random_vector<double>(a.size(), 1);
    std::vector<double> b = local_part(whole);
    const auto rows = std::ssize(b);
    std::ranges::copy(local_part(whole), std::back_inserter(b));
    std::vector<double> x(b.size());
    Solver<double> solver(world().handle(), saving_in(folder).set("precond", "none"));
    solver.setup(as_operator(a));
    solver.stop_when([](const Status& status) { return status.right_hand_side == 1; });
    ASSERT_TRUE(solver.solve(b, x, 2).checkpointed);

    solver.stop_when({});
    solver.setup(as_operator(a.times(2)));
    EXPECT_TRUE(solver.solve(b, x, 2).converged);
    EXPECT_LE(a.times(2).relative_residual(whole, joined(std::vector(x.begin(), x.begin() + rows))), 1e-8);
}

TEST(LibraryCheckpoint, KeepsTheProgressOfAnOperatorOverSeveralRightHandSides) {
    const Scratch folder;
    const Doubles a = Doubles::grid(6, 1, 0);
    std::vector<double> b;
    for (int j = 0; j < 2; ++j)
        std::ranges::copy(local_part(random_vector<double>(a.size(), j)), std::back_inserter(b));
    std::vector<double> x(b.size());
    Solver<double> solver(world().handle(), saving_in(folder, {{"time-limit", "0"}}).set("precond", "none"));
    solver.setup(as_operator(a));
    Report report;
    for (int run = 0; run < 20 && !report.converged; ++run) report = solver.solve(b, x, 2);
    EXPECT_TRUE(report.converged);
}

TEST(LibraryCheckpoint, ThatCannotBeKeptIsRefusedBeforeAnyWork) {
    const Scratch folder;
    const auto create = [](const Options& options) {
        return [=] { Solver<double>(world().handle(), on_the_test_device(options)); };
    };
    EXPECT_THAT(create({{"checkpoint", folder.path("no/such")}}), refuses("there is no folder"));
    EXPECT_THAT(create({{"checkpoint", folder.write("notes", "mine")}}), refuses("is not a checkpoint"));
    EXPECT_THAT(create({{"checkpoint-interval", "5"}}), refuses("needs --checkpoint"));
    EXPECT_THAT(
        [&] {
            Eigensolver<double>(world().handle(), on_the_test_device({{"checkpoint", folder.path("saved")}}));
        },
        refuses("linear solves"));
}

}  // namespace
}  // namespace krylith::test
