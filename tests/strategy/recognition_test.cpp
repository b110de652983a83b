// With no options, each kind of problem starts with its own preconditioner.
#include <gmock/gmock.h>

#include <numeric>

#include "support/caller.hpp"
#include "support/meshes.hpp"

namespace krylith::test {
namespace {

using Real = TestMatrix<double>;
using testing::HasSubstr;

Report iterate(const Real& a) {
    return solve(a, a.multiply(random_vector<double>(a.size(), 1)), Options().set("direct", "never")).report;
}

void expect_at_once(const Report& report, const std::string& preconditioner, const char* evidence, Index most) {
    EXPECT_TRUE(report.converged);
    EXPECT_EQ(report.preconditioner, preconditioner);
    EXPECT_EQ(report.attempts.size(), 1U);
    EXPECT_THAT(report.choice, HasSubstr(evidence));
    EXPECT_LE(report.iterations, most);
}

Real model(const char* kind, Index cells) { return as_test_matrix<double>(whole_element_system(kind, cells).a); }

TEST(Recognition, FindsASolid) { expect_at_once(iterate(model("solid", 9)), "solid", "solid", 40); }

TEST(Recognition, FindsAFlow) { expect_at_once(iterate(model("stokes", 4)), "saddle", "saddle point", 90); }

TEST(Recognition, FindsEdgeElements) { expect_at_once(iterate(model("maxwell", 7)), "maxwell", "edges", 60); }

TEST(Recognition, FindsWaves) { expect_at_once(iterate(Real::grid(50, -0.2, 0)), "helmholtz", "waves", 60); }

TEST(Recognition, FindsTransport) {
    expect_at_once(iterate(Real::tridiagonal(3000, -1.95, 2, -0.05)), "classical", "convection", 20);
}

TEST(Recognition, LooksAtThePreconditionersOwnMatrix) {
    const Real a = model("stokes", 4);
    const CallersRows<double> rows(a);
    Solver<double> solver(MPI_COMM_WORLD, on_the_test_device(Options().set("direct", "never")));
    solver.set_preconditioner_matrix(rows.rows());
    solver.setup(rows.rows());
    const std::vector<double> b = local_part(a.multiply(random_vector<double>(a.size(), 1)));
    std::vector<double> x(b.size());
    const Report report = solver.solve(b, x);
    EXPECT_TRUE(report.converged);
    EXPECT_LE(report.iterations, 120);
}

TEST(Recognition, SaysThatAHintDidNotServe) {
    const Real a = Real::tridiagonal(100, -1, 2, -1);
    std::vector<double> places(a.size());
    std::iota(places.begin(), places.end(), 0);
    const CallersRows<double> rows(a);
    Solver<double> solver(MPI_COMM_WORLD, on_the_test_device(Options().set("precond", "jacobi")));
    solver.set_coordinates(local_part(places), 1);
    solver.setup(rows.rows());
    EXPECT_THAT(checked_solve(solver, a).notes, testing::Contains(HasSubstr("the coordinates did not serve")));
}

TEST(Recognition, TakesFieldsThatComeWithAnUpdate) {
    const Real a = model("stokes", 3);
    const CallersRows<double> rows(a);
    Solver<double> solver(MPI_COMM_WORLD, on_the_test_device(Options().set("precond", "saddle")));
    solver.setup(rows.rows());
    solver.set_fields(std::vector<int>(local_part(std::vector<double>(a.size())).size(), 0));
    EXPECT_THAT([&] { solver.update(rows.rows()); }, refuses("field"));
}

TEST(Recognition, LeavesAPlainLaplacianAlone) {
    const Report report = iterate(Real::grid(150, 0, 0));
    EXPECT_TRUE(report.converged);
    EXPECT_THAT(report.preconditioner, testing::AnyOf("amg", "jacobi"));
}

}  // namespace
}  // namespace krylith::test
