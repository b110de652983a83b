// Classical multigrid, and the sample that tells when it pays.
#include "precond/classical/classical.hpp"

#include <numbers>

#include "linalg/sparse/row_survey.hpp"
#include "precond/amg/amg.hpp"
#include "precond/amg/hierarchy.hpp"
#include "precond/classical/approximate_inverse.hpp"
#include "precond/classical/recognise.hpp"
#include "support/iteration.hpp"

namespace krylith::test {
namespace {

using Real = TestMatrix<double>;

void link(Real& a, Index i, Index j, double weight) {
    a.rows[i].insert(a.rows[i].end(), {{i, weight}, {j, -weight}});
    a.rows[j].insert(a.rows[j].end(), {{j, weight}, {i, -weight}});
}

/// `entry(x, y, dx, dy)` gives a nine-point stencil on a square whose edge is fixed.
template <class Entry>
Real stencil(Index edge, const Entry& entry) {
    Real a{std::vector<Real::Row>(edge * edge)};
    for (Index row = 0; row < a.size(); ++row) {
        const Index x = row % edge;
        const Index y = row / edge;
        for (int k = 0; k < 9; ++k) {
            const int dx = k % 3 - 1;
            const int dy = k / 3 - 1;
            if (std::min(x + dx, y + dy) < 0 || std::max(x + dx, y + dy) >= edge) continue;
            if (const double value = entry(x, y, dx, dy); value != 0)
                a.rows[row].emplace_back(row + dx + edge * dy, value);
        }
    }
    return a;
}

/// Upwind differences for a flow that circles, with that diffusion across a cell.
Real vortex(Index edge, double diffusion) {
    return stencil(edge, [=](Index x, Index y, int dx, int dy) {
        const auto angle = [=](Index i) {
            return std::numbers::pi * static_cast<double>(i + 1) / static_cast<double>(edge + 1);
        };
        const double u = std::sin(angle(x)) * std::cos(angle(y));
        const double v = -std::cos(angle(x)) * std::sin(angle(y));
        if (dx == 0 && dy == 0) return 4 * diffusion + std::fabs(u) + std::fabs(v);
        return dx != 0 && dy != 0 ? 0 : -diffusion - std::max(0.0, -u * dx - v * dy);
    });
}

Real bilinear_elements(Index edge, double aspect) {
    return stencil(edge, [=](Index /*x*/, Index /*y*/, int dx, int dy) {
        const auto stiffness = [](int d) { return d == 0 ? 2.0 : -1.0; };
        const auto mass = [](int d) { return d == 0 ? 4.0 : 1.0; };
        return aspect * stiffness(dx) * mass(dy) + mass(dx) * stiffness(dy) / aspect;
    });
}

/// Conductances that span so many decades, and no fixed value.
Real free_network(Index edge, double decades) {
    Real a{std::vector<Real::Row>(edge * edge)};
    for (Index i = 0; i < a.size(); ++i) {
        if ((i + 1) % edge != 0) link(a, i, i + 1, std::pow(10.0, decades / 2 * noise(1, i)));
        if (i >= edge) link(a, i, i - edge, std::pow(10.0, decades / 2 * noise(2, i)));
    }
    return a;
}

/// Each entry times `factor(row, column)`.
template <class T, class Factor>
TestMatrix<T> scaled(const Real& a, const Factor& factor) {
    TestMatrix<T> made{std::vector<typename TestMatrix<T>::Row>(a.size())};
    for (Index i = 0; i < a.size(); ++i) {
        for (const auto& [j, value] : a.rows[i]) made.rows[i].emplace_back(j, factor(i, j) * value);
    }
    return made;
}

template <class T>
Report converged_report(const TestMatrix<T>& a, Options options = {}) {
    options.set("precond", "classical").set("max-iterations", 100);
    const Report report = solve(a, a.multiply(random_vector<T>(a.size(), 3)), options).report;
    EXPECT_TRUE(report.converged);
    return report;
}

template <class T>
Index iterations(const TestMatrix<T>& a, const Options& options = {}) {
    return converged_report(a, options).iterations;
}

SparseMatrix<double>& sparse(const System<double>& system) {
    return dynamic_cast<SparseMatrix<double>&>(system.matrix());
}

TEST(Classical, SolvesTransportAtAnyPecletNumber) {
    for (const double diffusion : {10.0, 0.1, 1e-4}) EXPECT_LE(iterations(vortex(40, diffusion)), 15) << diffusion;
    EXPECT_LE(iterations(vortex(40, 1e-2), {{"precision", "mixed"}}), 20);
}

TEST(Classical, SolvesStretchedElementsWithCg) {
    for (const double aspect : {1.0, 3.0, 100.0}) {
        const Report report = converged_report(bilinear_elements(40, aspect));
        EXPECT_EQ(report.method, "cg");
        EXPECT_LE(report.iterations, 12) << aspect;
    }
}

TEST(Classical, SolvesASingularNetworkOfUnevenConductances) { EXPECT_LE(iterations(free_network(40, 5)), 22); }

TEST(Classical, IsBlindToTheSignAndThePhaseOfTheMatrix) {
    const Real a = vortex(30, 1e-3);
    const Index usual = iterations(a);
    EXPECT_EQ(iterations(a.times(-1)), usual);
    EXPECT_LE(iterations(scaled<ComplexDouble>(a, [](Index, Index) { return ComplexDouble{-0.6, 0.8}; })), usual + 2);
}

TEST(Classical, FindsTheUnitsOfRowsAndOfUnknowns) {
    const Real transport = vortex(40, 0.1);
    for (const double decades : {0.5, 6.0}) {
        const auto unit = [=](Index i, Index /*j*/) { return std::pow(10.0, decades * noise(4, i)); };
        EXPECT_LE(iterations(scaled<double>(transport, unit)), 16) << decades;
    }
    const auto units = [](Index i, Index j) { return std::exp(noise(4, i) + noise(4, j)); };
    EXPECT_LE(iterations(scaled<double>(bilinear_elements(40, 1), units)), 22);
}

TEST(Classical, LeavesFixedAndUncoupledRowsToTheSmoother) {
    Real a = vortex(30, 1e-2);
    for (Index i = 0; i < a.size(); i += 37) a.rows[i] = {{i, 1}};
    EXPECT_LE(iterations(a), 12);
    EXPECT_LE(iterations(Real::tridiagonal(500, 0.3, 1, 0.2)), 10);
    EXPECT_EQ(iterations(Real::tridiagonal(500, 0, 2, 0)), 1);
}

TEST(Classical, CoarsensTheUnknownsOfANodeApart) {
    const Real one = bilinear_elements(30, 1);
    Real a{std::vector<Real::Row>(2 * one.size())};
    for (Index row = 0; row < a.size(); ++row) {
        for (const auto& [node, value] : one.rows[row / 2])
            a.rows[row].insert(a.rows[row].end(),
                               {{2 * node + row % 2, value}, {2 * node + 1 - row % 2, -0.6 * value}});
    }
    const Index apart = iterations(a, {{"block-size", "2"}});
    EXPECT_LE(apart, 15);
    EXPECT_GT(iterations(a, {{"block-size", "1"}}), apart);
}

TEST(Classical, IgnoresABlockSizeWhereTheBlocksAreOfOneField) {
    const Real a = vortex(30, 0.1);
    EXPECT_EQ(iterations(a, {{"block-size", "3"}}), iterations(a));
}

TEST(Classical, BoundsTheFillOfAGraphWithHubs) {
    constexpr Index n = 12'000;
    Real a = Real::tridiagonal(n, 0, 0.01, 0);
    for (Index k = 0; k < 3 * n; ++k) link(a, k / 3, static_cast<Index>(squared(noise(1, k)) * (n - 1)), 1);
    for (Index i = 1; i < n; ++i) link(a, 0, i, 1e-3);
    const System<double> system = a.on_device();
    amg::Hierarchy<double> levels(finest_grid<double>({.a = &system.matrix(), .block_size = 1}),
                                  classical_recipe<double>(true), {.hermitian = true, .placement = amg::Placement{}});
    const auto entries = [&](std::size_t depth) { return world().sum(levels[depth].matrix->to_csr().values.size()); };
    Index coarse = 0;
    for (std::size_t depth = 0; levels[depth].transfer; ++depth) coarse += entries(depth + 1);
    EXPECT_LE(coarse, 3 * entries(0));
    EXPECT_LE(iterations(a), 20);
}

template <class T>
class ClassicalCycle : public testing::Test {};
TYPED_TEST_SUITE(ClassicalCycle, WideScalars);

TYPED_TEST(ClassicalCycle, IsDefiniteWithTheSignOfAHermitianMatrix) {
    using T = TypeParam;
    for (const double sign : {1.0, -1.0}) {
        const auto stretched = scaled<T>(bilinear_elements(24, 10), [](Index, Index) { return T{1}; });
        for (const TestMatrix<T>& a : {TestMatrix<T>::grid(24, 0.01, 0), stretched}) {
            const System<T> system = a.times(sign).on_device();
            expect_definite(*make_classical<T>({.a = &system.matrix(), .hermitian = true}), sign);
        }
    }
}

TYPED_TEST(ClassicalCycle, IsTheSameWhereverItsLevelsLie) {
    using T = TypeParam;
    const System<T> system = TestMatrix<T>::grid(36, 0.01, 0.7).on_device();
    const auto image = [&](amg::Placement placement) {
        return applied(*make_classical<T>({.a = &system.matrix()}, placement), random_vector<T>(36 * 36, 5));
    };
    const std::vector<T> copied = image({.most_copied_entries = 1'000'000});
    EXPECT_LE(relative_difference(image({.least_rows_for_a_rank = 1'000'000}), copied), 1e-10);
    EXPECT_LE(relative_difference(image({.least_rows_for_a_rank = 200}), copied), 1e-10);
}

TYPED_TEST(ClassicalCycle, ItsApproximateInverseIsExactWhereThePatternAllows) {
    using T = TypeParam;
    constexpr Index blocks = 9;  // of five rows each, which lie on different ranks
    const std::vector<T> values = random_vector<T>(25 * blocks, 6);
    TestMatrix<T> given{std::vector<typename TestMatrix<T>::Row>(5 * blocks)};
    for (Index k = 0; k < std::ssize(values); ++k)
        given.rows[k / 5].emplace_back(k / 5 % blocks + k % 5 * blocks, values[k]);
    const System<T> system = given.on_device();
    const auto a = DistributedCsr<T>::of(dynamic_cast<SparseMatrix<T>&>(system.matrix()));
    const Buffer<T> weights = a.diagonal();
    const DistributedCsr<T> m{a.workers, a.row_partition, a.columns,
                              classical::approximate_inverse(a, weights.data(), 64)};
    const std::vector<T> x = random_vector<T>(given.size(), 7);
    EXPECT_LE(relative_difference(applied<T>(*m.to_matrix(), applied<T>(system.matrix(), x)), x), 1e-8);
}

TEST(ClassicalChoice, NamesWhatAggregationWouldStumbleOver) {
    const auto reason = [](const Real& a, bool hermitian) {
        return reason_for_classical(sparse(a.on_device()), hermitian);
    };
    EXPECT_EQ(reason(vortex(30, 1e-3), false), "convection dominates");
    EXPECT_EQ(reason(bilinear_elements(30, 5).times(-1), true), "elements are stretched");
    EXPECT_EQ(reason(free_network(30, 6), true), "coefficients jump");
    EXPECT_EQ(reason(vortex(30, 0.5), false), "");
    EXPECT_EQ(reason(bilinear_elements(30, 1), true), "");
    EXPECT_EQ(reason(free_network(30, 0.6), true), "");
}

TEST(ClassicalChoice, OfAHighOrderOnlyStretchingCounts) {
    EXPECT_EQ(reason_for_classical(sparse(bilinear_elements(20, 50).on_device()), true, true),
              "elements are stretched");
    EXPECT_EQ(reason_for_classical(sparse(free_network(20, 6).on_device()), true, true), "");
}

TEST(ClassicalChoice, AnMMatrixHasNoOpposedRows) {
    EXPECT_EQ(survey_rows(sparse(vortex(20, 1e-3).times(-1).on_device())).opposed, 0);
    EXPECT_EQ(survey_rows(sparse(bilinear_elements(20, 5).on_device())).opposed, 400);
}

}  // namespace
}  // namespace krylith::test
