// With no options, each kind of problem starts with its own preconditioner.
#include <gmock/gmock.h>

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

TEST(Recognition, LeavesAPlainLaplacianAlone) {
    const Report report = iterate(Real::grid(150, 0, 0));
    EXPECT_TRUE(report.converged);
    EXPECT_THAT(report.preconditioner, testing::AnyOf("amg", "jacobi"));
}

}  // namespace
}  // namespace krylith::test
