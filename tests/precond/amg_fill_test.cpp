// Multigrid on matrices that are no meshes.
#include "linalg/csr/csr_algebra.hpp"
#include "precond/amg/amg.hpp"
#include "precond/amg/hierarchy.hpp"
#include "support/systems.hpp"

namespace krylith::test {
namespace {

using Real = TestMatrix<double>;

SparseMatrix<double>& sparse(const System<double>& system) {
    return dynamic_cast<SparseMatrix<double>&>(system.matrix());
}

void link(Real& a, Index i, Index j, double weight) {
    a.rows[i].insert(a.rows[i].end(), {{i, weight}, {j, -weight}});
    a.rows[j].insert(a.rows[j].end(), {{j, weight}, {i, -weight}});
}

/// Each node is linked to three at random. With `skew` above 1, the first few are hubs.
Real random_graph(Index n, double skew) {
    Real a = Real::tridiagonal(n, 0, 0.01, 0);
    for (Index k = 0; k < 3 * n; ++k) {
        link(a, k / 3, static_cast<Index>(std::pow(std::fabs(noise(1, k)), skew) * static_cast<double>(n - 1)), 1);
    }
    return a;
}

/// A grid whose nodes are all linked weakly to one more.
Real grounded_grid(Index edge) {
    Real a = Real::grid(edge, 0, 0);
    a.rows.emplace_back();
    for (Index i = 0; i < edge * edge; ++i) link(a, i, edge * edge, 1e-3);
    return a;
}

/// The entries of all coarse matrices over those of the finest. The copies of a level count once.
double coarse_fill(const Real& a) {
    const System<double> system = a.on_device();
    amg::Hierarchy<double> levels(finest_grid<double>({.a = &system.matrix(), .block_size = 1}),
                                  std::make_shared<amg::Recipe<double>>(), {.hermitian = true});
    const auto entries = [&](std::size_t depth) { return world().sum(levels[depth].matrix->to_csr().values.size()); };
    Index coarse = 0;
    Index copies = 1;
    for (std::size_t depth = 0; levels[depth].transfer; ++depth) {
        if (levels[depth].transfer->residual_halo() == nullptr) copies = world().size();
        coarse += entries(depth + 1) / copies;
    }
    return static_cast<double>(coarse) / static_cast<double>(entries(0));
}

TEST(AmgFill, ADenseRowAndColumnLeaveTheLevelsSparseAndUseful) {
    if (messages_are_slow()) GTEST_SKIP() << "too slow on ranks that take turns on a GPU";
    const Real a = grounded_grid(80);
    EXPECT_LE(coarse_fill(a), 1);
    const Report report = solve(a, random_vector<double>(a.size(), 1), {{"precond", "amg"}}).report;
    EXPECT_TRUE(report.converged);
    EXPECT_LE(report.iterations, 30);
}

TEST(AmgFill, StaysBoundedOnRandomGraphsWithHubsOrWithout) {
    if (messages_are_slow()) GTEST_SKIP() << "too slow on ranks that take turns on a GPU";
    for (const double skew : {1, 8}) {
        const Real a = random_graph(12'000, skew);
        EXPECT_LE(coarse_fill(a), 3.5);
        const Report report = solve(a, random_vector<double>(a.size(), 1), {{"precond", "amg"}}).report;
        EXPECT_TRUE(report.converged);
        EXPECT_LE(report.iterations, 30);
    }
}

TEST(AmgFill, AProductPastItsLimitIsRefusedOnEveryRank) {
    const LocalCsr<double> a = sparse(Real::grid(20, 0, 0).on_device()).local().to_csr();
    const LocalCsr<double> adjoint = transpose(context().device(), a, 0, a.owned_columns + a.ghost_count, true);
    const Index entries =
        world().sum(multiply(context().device(), a.view(), a.rows(), adjoint, a.rows()).values.size());
    EXPECT_TRUE(
        multiply_within(context().device(), world(), a.view(), a.rows(), adjoint, a.rows(), entries).has_value());
    EXPECT_FALSE(
        multiply_within(context().device(), world(), a.view(), a.rows(), adjoint, a.rows(), entries - 1).has_value());
}

}  // namespace
}  // namespace krylith::test
