#include "support/caller.hpp"

namespace krylith::test {
namespace {

TEST(Status, NamesTheAttemptAlsoOnARankThatOnlyWaits) {
    const auto a = TestMatrix<double>::grid(12, 0.01, 0);
    const CsrBlock<double> rows = a.local_rows();
    Solver<double> solver(world().handle(), {{"device", "cpu"}, {"working-ranks", "1"}, {"precond", "chebyshev"}});
    solver.setup(CsrRows<double>{rows.offsets, rows.columns, rows.values});
    Status seen;
    solver.observe([&](const Status& status) { seen = status; });
    std::vector<double> x(rows.rows());
    const Report report = solver.solve(local_part(random_vector<double>(a.size(), 1)), x);
    EXPECT_GT(seen.iterations, 0);
    EXPECT_EQ(seen.method, report.attempts.at(0).method);
    EXPECT_EQ(seen.preconditioner, "chebyshev");
}

}  // namespace
}  // namespace krylith::test
