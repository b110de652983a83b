// The units of the equations, and the way in which boundary rows are written, must not change x.
#include <gmock/gmock.h>

#include "linalg/equilibration.hpp"
#include "linalg/sparse/row_survey.hpp"
#include "support/caller.hpp"

namespace krylith::test {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::Not;
using Real = TestMatrix<double>;

template <class T>
struct Equations {
    TestMatrix<T> a;
    std::vector<T> b;

    void multiply_row(Index i, double factor) {
        for (auto& entry : a.rows[i]) entry.second = entry.second * factor;
        b[i] = b[i] * factor;
    }
};

double power_of_ten(std::uint64_t seed, Index i, int most) { return std::pow(10.0, std::round(most * noise(seed, i))); }

enum class Style { identity_rows, rows_and_columns, added_penalty, replacing_penalty };

constexpr Index edge = 9;
bool on_boundary(Index i) { return i < edge || i % edge == 0; }

/// `scale` times a grid, in which the boundary's rows, of the size `weight`, give it the values of x.
template <class T>
Equations<T> with_boundary(const TestMatrix<T>& grid, const std::vector<T>& x, double scale, Style style,
                           double weight) {
    Equations<T> system{grid.times(scale), {}};
    for (Index i = 0; i < grid.size(); ++i) {
        auto& row = system.a.rows[i];
        if (!on_boundary(i)) {
            if (style == Style::rows_and_columns)
                std::erase_if(row, [](auto entry) { return on_boundary(entry.first); });
            continue;
        }
        const bool penalty = style == Style::added_penalty || style == Style::replacing_penalty;
        if (style != Style::added_penalty) std::erase_if(row, [&](auto entry) { return !penalty || entry.first == i; });
        row.emplace_back(i, weight);
    }
    system.b = system.a.multiply(x);
    return system;
}

template <class T>
Solution<T> solve_matrix_free(const Equations<T>& system, bool with_diagonal) {
    std::vector<T> diagonal(system.a.size(), T{0});
    for (Index i = 0; i < system.a.size(); ++i) {
        for (const auto& [column, value] : system.a.rows[i]) diagonal[i] += column == i ? value : T{0};
    }
    const Buffer<T> own_diagonal = callers_part(diagonal);
    auto a = as_operator(system.a);
    if (with_diagonal) a.diagonal = span_of(own_diagonal);
    Solver<PublicScalar<T>> solver(world().handle(), on_the_test_device());
    solver.setup(a);
    const Buffer<T> x = callers_part(std::vector<T>(system.a.size(), T{0}));
    const Report report = solver.solve(span_of(callers_part(system.b)), span_of(x));
    return {report, joined(x.download())};
}

template <class T>
class AnyUnits : public testing::Test {};
TYPED_TEST_SUITE(AnyUnits, WideScalars);

TYPED_TEST(AnyUnits, RowsAndBoundariesWrittenAnyWayGiveTheSameX) {
    using T = TypeParam;
    const std::array preconditioners{"auto", "amg", "ilu", "jacobi", "chebyshev"};
    for (std::uint64_t seed = 0; seed < (messages_are_slow() ? 4U : 40U); ++seed) {
        SCOPED_TRACE(seed);
        const auto grid = TestMatrix<T>::grid(edge, 0, noise(seed, -1) > 0 ? 0 : 0.3);
        const std::vector<T> x = random_vector<T>(grid.size(), seed);
        const auto style = static_cast<Style>(seed % 4);
        const double scale = std::copysign(power_of_ten(seed, -2, 14), noise(seed, -3));
        const double weight = seed % 4 < 2 ? power_of_ten(seed, -4, 14) : scale * 1e19 * power_of_ten(seed, -4, 11);
        Equations<T> system = with_boundary(grid, x, scale, style, std::copysign(weight, noise(seed, -5)));
        for (Index i = 0; i < grid.size() && noise(seed, -6) > 0; ++i) system.multiply_row(i, power_of_ten(seed, i, 9));

        const auto solution = solve(system.a, system.b, {{"precond", preconditioners.at(seed % 5)}});
        EXPECT_TRUE(solution.report.converged) << solution.report.diagnosis;
        EXPECT_LE(relative_difference(solution.x, x), 1e-6);
        EXPECT_THAT(solution.report.notes, Not(Contains(HasSubstr("warning"))));
        if (seed % 3 != 0) continue;
        const auto matrix_free = solve_matrix_free(system, true);
        EXPECT_TRUE(matrix_free.report.converged) << matrix_free.report.diagnosis;
        EXPECT_LE(relative_difference(matrix_free.x, x), 1e-6);
    }
}

TEST(Scaling, BoundaryRowsOfAnySizeOrSignLeaveASymmetricSystemToCg) {
    const Real grid = Real::grid(edge, 0, 0);
    const std::vector<double> x = random_vector<double>(grid.size(), 1);
    const auto iterations = [&](double scale, Style style, double weight) {
        const auto system = with_boundary(grid, x, scale, style, weight);
        const Report report = solve(system.a, system.b, {{"cg-form", "classic"}}).report;
        EXPECT_EQ(report.method, "cg");
        return report.iterations;
    };
    const Index usual = iterations(1, Style::rows_and_columns, 4);
    EXPECT_NEAR(iterations(-1, Style::identity_rows, 1), usual, 3);
    EXPECT_NEAR(iterations(1e-14, Style::identity_rows, -1), usual, 3);
    EXPECT_NEAR(iterations(1, Style::replacing_penalty, -1e30), usual, 3);
}

TEST(Scaling, APenaltyRowGivesItsReaction) {
    const auto system =
        with_boundary(Real::grid(edge, 0, 0), std::vector<double>(edge * edge), 1, Style::added_penalty, 1e30);
    std::vector<double> load(edge * edge);
    for (Index i = 0; i < edge * edge; ++i) load[i] = on_boundary(i) ? 0 : 1;
    const auto [report, x] = solve(system.a, load, {});
    EXPECT_TRUE(report.converged);
    EXPECT_NEAR(1e30 * x[3], x[3 + edge], 1e-10);
}

TEST(Scaling, ThePlainTestIsWaivedOnlyWhereRoundingDefeatsItAndTheReportSaysSo) {
    const Real grid = Real::grid(edge, 0, 0);
    std::vector<double> b(grid.size());
    for (Index i = 0; i < edge; ++i) b[i] = 1;
    const auto solve_at = [&](double stiffness) {
        return solve(with_boundary(grid, b, stiffness, Style::identity_rows, 1).a, b, {});
    };
    const auto soft = solve_at(1e3);
    const auto stiff = solve_at(1e12);
    EXPECT_LE(soft.report.relative_residual, 1e-8);
    EXPECT_THAT(soft.report.notes, Not(Contains(HasSubstr("plain residual"))));
    EXPECT_TRUE(stiff.report.converged);
    EXPECT_GT(stiff.report.relative_residual, 1e-8);
    EXPECT_LE(stiff.report.equilibrated_residual, 1e-8);
    EXPECT_THAT(stiff.report.notes, Contains(HasSubstr("plain residual")));
    EXPECT_LE(relative_difference(stiff.x, soft.x), 1e-6);
}

TEST(Scaling, AnAtolThatIsMetIsObeyed) {
    const Real grid = Real::grid(edge, 0, 0);
    const auto system = with_boundary(grid, random_vector<double>(grid.size(), 1), 1e-12, Style::identity_rows, 1);
    const Report report = solve(system.a, system.b, {{"atol", "1e-6"}}).report;
    EXPECT_TRUE(report.converged);
    EXPECT_EQ(report.iterations, 0);
    EXPECT_GT(report.equilibrated_residual, 1e-3);
}

TEST(Scaling, AnOperatorWithoutItsDiagonalIsStillJudgedByItsRows) {
    const Real grid = Real::grid(edge, 0, 0);
    const std::vector<double> x = random_vector<double>(grid.size(), 1);
    for (const auto& system : {with_boundary(grid, x, 1, Style::added_penalty, 1e10),
                               with_boundary(grid, x, 1e-12, Style::identity_rows, 1)}) {
        const auto solution = solve_matrix_free(system, false);
        EXPECT_TRUE(solution.report.converged);
        EXPECT_LE(relative_difference(solution.x, x), 1e-5);
    }
}

/// [K Bᵀ; B 0] with a difference for B. With `coupling` 0, K is diagonal, as in Darcy's law.
Real saddle_point(Index n, double size, double coupling) {
    Real a = Real::tridiagonal(2 * n, -coupling * size, 2.5 * size, -coupling * size);
    for (Index i = 0; i < n; ++i) {
        a.rows.push_back({{2 * i, 1}, {(2 * i + 3) % (2 * n), -1}});
        a.rows[2 * i].emplace_back(2 * n + i, 1);
        a.rows[(2 * i + 3) % (2 * n)].emplace_back(2 * n + i, -1);
    }
    return a;
}

TEST(Scaling, ASaddlePointInPhysicalUnitsTakesTheStepsOfOneWithout) {
    constexpr Index n = 12;
    std::vector<double> b = random_vector<double>(3 * n, 1);
    std::fill(b.begin() + 2 * n, b.end(), 0);
    for (const double coupling : {0.0, 1.0}) {
        const auto plain = solve(saddle_point(n, 1, coupling), b, {{"direct", "never"}});
        for (const double viscosity : {1e-5, 1e17}) {
            auto [report, x] = solve(saddle_point(n, viscosity, coupling), b, {{"direct", "never"}});
            for (Index i = 0; i < 2 * n; ++i) x[i] *= viscosity;
            EXPECT_TRUE(report.converged);
            EXPECT_EQ(report.method, "minres");
            EXPECT_LE(report.iterations, 2 * plain.report.iterations + 4);
            EXPECT_LE(relative_difference(x, plain.x), 1e-6);
        }
    }
}

/// A chain that is held at its start, of which the middle third is soft.
Real layers(Index n, double jump) {
    Real a{std::vector<Real::Row>(n)};
    a.rows[0].emplace_back(0, 1);
    for (Index i = 0; i + 1 < n; ++i) {
        const double k = 3 * i / n == 1 ? 1 / jump : 1;
        a.rows[i].insert(a.rows[i].end(), {{i, k}, {i + 1, -k}});
        a.rows[i + 1].insert(a.rows[i + 1].end(), {{i + 1, k}, {i, -k}});
    }
    return a;
}

TEST(Scaling, AStiffLayerBehindASoftOneGetsItsValue) {
    std::vector<double> b(45);
    b[0] = 1;
    for (const char* preconditioner : {"jacobi", "amg"}) {
        const auto [report, x] = solve(layers(45, 1e9), b, {{"precond", preconditioner}, {"cg-form", "classic"}});
        EXPECT_TRUE(report.converged);
        EXPECT_LE(relative_difference(x, std::vector<double>(45, 1)), 1e-3);
    }
}

TEST(Scaling, AJumpIsFoundInAnyUnitsOfTheRows) {
    Equations<double> system{layers(45, 1e9), std::vector<double>(45)};
    system.b[0] = 1;
    for (Index i = 0; i < 45; ++i) system.multiply_row(i, power_of_ten(1, i, 3));
    const auto [report, x] = solve(system.a, system.b, {});
    EXPECT_TRUE(report.converged);
    EXPECT_LE(relative_difference(x, std::vector<double>(45, 1)), 1e-3);
}

TEST(Scaling, ACouplingThatIsTinyByChanceIsNoJump) {
    // A ring of rows that sum to zero, with 40 couplings. Those of rows 7 apart may have the diagonal's sign.
    const auto contrast = [](double seventh, const auto& is_tiny) {
        constexpr Index n = 200;
        Real a{std::vector<Real::Row>(n)};
        for (Index i = 0; i < n; ++i) {
            for (Index apart = 1; apart <= 20; ++apart) {
                const Index j = (i + apart) % n;
                const double k = (apart == 7 ? seventh : 1) * (is_tiny(i, apart) ? 1e-7 : 1);
                a.rows[i].insert(a.rows[i].end(), {{i, k}, {j, -k}});
                a.rows[j].insert(a.rows[j].end(), {{j, k}, {i, -k}});
            }
        }
        return survey_rows(dynamic_cast<SparseMatrix<double>&>(a.on_device().matrix())).contrast;
    };
    const auto scattered = [](Index i, Index apart) { return i % 10 == 0 && apart == 3; };
    const auto across_a_cut = [](Index i, Index apart) { return i < 100 && i + apart >= 100; };
    EXPECT_EQ(contrast(-1, scattered), 1);
    EXPECT_NEAR(contrast(-1, across_a_cut), 1e7, 1);
    EXPECT_NEAR(contrast(1, scattered), 1e7, 1);  // among couplings of one sign nothing cancels
}

TEST(Scaling, AJumpBeyondDoublePrecisionGivesTheRightXOrAWarning) {
    std::vector<double> b(45);
    b[0] = 1;
    const auto [report, x] = solve(layers(45, 1e15), b, {{"cg-form", "classic"}});
    const bool warned = testing::Value(report.notes, Contains(HasSubstr("warning")));
    EXPECT_TRUE(warned || relative_difference(x, std::vector<double>(45, 1)) < 1e-2);
}

TEST(Scaling, ASaddlePointMayHaveFixedRows) {
    Real a = saddle_point(12, 1e9, 1);
    a.rows[5] = {{5, 1}};
    const std::vector<double> b = random_vector<double>(a.size(), 1);
    const auto [report, x] = solve(a, b, {{"direct", "never"}});
    EXPECT_EQ(report.attempts.front().method, "minres double");
    EXPECT_LE(relative_difference(x, a.solve_directly(b)), 1e-6);
}

TEST(Scaling, TightRockInDarcysLawIsNoPenalty) {
    Real a = saddle_point(12, 1, 0);
    for (Index i = 0; i < 24; ++i) {
        for (auto& [column, value] : a.rows[i]) value *= column == i ? 1e9 * power_of_ten(2, i, 3) : 1;
    }
    System<double> system = a.on_device();
    EXPECT_EQ(equilibrate(system.matrix(), {}).fixed_rows, 0);
}

TEST(Scaling, UnknownsInOtherUnitsAreNotTakenForPenalties) {
    Real a = Real::grid(edge, 0, 0);
    std::vector<double> x = random_vector<double>(a.size(), 1);
    const std::vector<double> b = a.multiply(x);
    for (auto& row : a.rows) {
        for (auto& [column, value] : row) value *= column % 7 == 0 ? 1e9 : 1;
    }
    auto [report, found] = solve(a, b, {});
    for (Index i = 0; i < a.size(); i += 7) found[i] *= 1e9;
    EXPECT_TRUE(report.converged);
    EXPECT_LE(relative_difference(found, x), 1e-5);
}

TEST(Scaling, AnUpdateMayChangeTheUnits) {
    const Real grid = Real::grid(edge, 0, 0);
    const std::vector<double> x = random_vector<double>(grid.size(), 1);
    Solver<double> solver(world().handle(), on_the_test_device({{"precond", "amg"}}));
    solver.setup(CallersRows<double>(with_boundary(grid, x, 1, Style::added_penalty, 1).a).rows());
    for (const double penalty : {1e20, 1.0, -1e12}) {
        const auto system = with_boundary(grid, x, 1, Style::added_penalty, penalty);
        solver.update(CallersRows<double>(system.a).rows());
        const Buffer<double> found = callers_part(std::vector<double>(grid.size()));
        EXPECT_TRUE(solver.solve(span_of(callers_part(system.b)), span_of(found)).converged);
        EXPECT_LE(relative_difference(joined(found.download()), x), 1e-6);
    }
}

TEST(Scaling, SeveralRightHandSidesEachGetTheirX) {
    constexpr int count = 4;
    for (const double wind : {0.0, 0.3}) {
        const Real grid = Real::grid(edge, 0, wind);
        const Real a = with_boundary(grid, std::vector<double>(grid.size()), 1e-9, Style::added_penalty, 1e9).a;
        std::vector<double> sides;
        for (int j = 0; j < count; ++j)
            std::ranges::copy(local_part(a.multiply(random_vector<double>(a.size(), j))), std::back_inserter(sides));
        Solver<double> solver(world().handle(), on_the_test_device({{"precond", "jacobi"}, {"partition", "rows"}}));
        solver.setup(CallersRows<double>(a).rows());
        std::vector<double> x(sides.size());
        EXPECT_TRUE(solver.solve(sides, x, count).converged);
        const Index rows = std::ssize(x) / count;
        for (int j = 0; j < count; ++j) {
            const std::vector<double> own(x.begin() + j * rows, x.begin() + (j + 1) * rows);
            EXPECT_LE(relative_difference(joined(own), random_vector<double>(a.size(), j)), 1e-6);
        }
    }
}

}  // namespace
}  // namespace krylith::test
