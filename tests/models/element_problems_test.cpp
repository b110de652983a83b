#include <gmock/gmock.h>

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>

#include "support/meshes.hpp"

namespace krylith::test {
namespace {

using Vector = std::vector<double>;
/// Gives one component at a point.
using Field = std::function<double(int, const double*)>;

const std::vector<std::string> kinds{"solid", "quadratic-solid", "stokes", "maxwell"};

double dot(const Vector& x, const Vector& y) { return std::inner_product(x.begin(), x.end(), y.begin(), 0.0); }

bool is_fixed(const TestMatrix<double>& a, Index row) { return a.rows[row].size() == 1; }

Vector displacements(const ElementSystem& solid, const Field& field) {
    Vector u(solid.a.rows());
    for (Index i = 0; i < std::ssize(u); ++i) u[i] = field(static_cast<int>(i % 3), &solid.coordinates[i - i % 3]);
    return u;
}

TEST(ElementProblems, AreSymmetricSortedAndLoaded) {
    for (const std::string& kind : kinds) {
        const ElementSystem system = whole_element_system(kind, 3);
        const auto a = as_test_matrix<double>(system.a);
        std::map<std::pair<Index, Index>, double> entries;
        for (Index i = 0; i < a.size(); ++i) {
            EXPECT_TRUE(std::ranges::is_sorted(a.rows[i])) << kind;
            for (const auto& [j, value] : a.rows[i])
                EXPECT_TRUE(entries.emplace(std::pair(i, j), value).second) << kind;
        }
        for (const auto& [place, value] : entries) ASSERT_EQ(entries.at({place.second, place.first}), value) << kind;
        EXPECT_GT(std::ranges::max(system.b.values) - std::ranges::min(system.b.values), 1e-3) << kind;
        EXPECT_EQ(element_counts(kind, 3).rows, a.size());
        EXPECT_GE(element_counts(kind, 3).entries, system.a.entries());
    }
}

TEST(ElementProblems, DoNotDependOnTheRanks) {
    const auto all = [](const auto& part) { return joined(Vector(part.begin(), part.end())); };
    const auto same = [&](const auto& part, const auto& whole) {
        return all(part) == Vector(whole.begin(), whole.end());
    };
    for (const std::string& kind : kinds) {
        const ElementSystem part = element_system(world(), kind, 2);
        const ElementSystem one = whole_element_system(kind, 2);
        EXPECT_EQ(part.a.first_row, world().sum_before(part.a.rows()));
        EXPECT_TRUE(same(part.a.columns, one.a.columns) && same(part.a.values, one.a.values)) << kind;
        EXPECT_TRUE(same(part.b.values, one.b.values) && same(part.coordinates, one.coordinates)) << kind;
        EXPECT_TRUE(!one.fields || same(part.fields->values, one.fields->values));
        EXPECT_TRUE(!one.gradient || same(part.gradient->columns, one.gradient->columns));
    }
}

TEST(ElementProblems, RigidMotionsOfASolidNeedNoForceAwayFromTheClamp) {
    for (const char* kind : {"solid", "quadratic-solid"}) {
        const ElementSystem solid = whole_element_system(kind, 3);
        const auto a = as_test_matrix<double>(solid.a);
        const Vector force = a.multiply(displacements(solid, [](int i, const double* x) {
            constexpr std::array spin{0.3, -0.7, 1.1};
            return i + 1 + spin[(i + 1) % 3] * x[(i + 2) % 3] - spin[(i + 2) % 3] * x[(i + 1) % 3];
        }));
        for (Index i = 0; i < a.size(); ++i) {
            const double x = solid.coordinates[i - i % 3];
            EXPECT_EQ(is_fixed(a, i), x == 0);
            EXPECT_TRUE(x < 0.4 || std::abs(force[i]) < 1e-13) << kind << " " << i;
        }
    }
}

TEST(ElementProblems, AStretchedSolidHasTheEnergyOfHookesLaw) {
    constexpr double modulus = 0.7 / 1.3 / 0.4;  // λ + 2μ
    for (const int degree : {1, 2}) {
        const ElementSystem solid = whole_element_system(degree == 1 ? "solid" : "quadratic-solid", 2);
        const auto along = [&](int axis) {
            return displacements(solid, [&](int i, const double* x) { return i == axis ? std::pow(x[0], degree) : 0; });
        };
        const Vector u = along(0);
        EXPECT_NEAR(dot(u, as_test_matrix<double>(solid.a).multiply(u)), degree == 1 ? modulus : modulus * 4 / 3,
                    1e-12);
        EXPECT_NEAR(dot(along(2), {solid.b.values.begin(), solid.b.values.end()}), -1.0 / (degree + 1), 1e-13);
    }
}

TEST(ElementProblems, StokesFlowIsRegularAndFeelsAConstantPressureOnlyAtTheTop) {
    const ElementSystem flow = whole_element_system("stokes", 2);
    const auto a = as_test_matrix<double>(flow.a);
    const Vector pressure(flow.fields->values.begin(), flow.fields->values.end());
    EXPECT_EQ(dot(pressure, pressure), 27);
    const Vector force = a.multiply(pressure);
    Index middle = 0;
    for (Index i = a.size() - 1; i >= 0; --i) {
        const double* x = &flow.coordinates[3 * i];
        EXPECT_TRUE((x[2] == 1 && pressure[i] == 0) || std::abs(force[i]) < 1e-14) << i;
        if (x[0] == 0.5 && x[1] == 0.5 && x[2] == 0.5) middle = i;
    }
    EXPECT_LT(std::reduce(force.begin(), force.end()), -0.1);

    const Vector b(flow.b.values.begin(), flow.b.values.end());
    const Vector x = a.solve_directly(b);
    EXPECT_LT(a.relative_residual(b, x), 1e-12);
    EXPECT_EQ(pressure[middle + 3], 1);
    EXPECT_GT(x[middle + 3], 0);
}

TEST(ElementProblems, GradientsOfMaxwellHaveNoCurlAndDoNoWorkOnTheCurrent) {
    constexpr Index cells = 4;
    const ElementSystem coil = whole_element_system("maxwell", cells);
    const auto a = as_test_matrix<double>(coil.a);
    const auto gradient = as_test_matrix<double>(*coil.gradient);
    // The vertex at (1/4, 1/4, 1/4), whose hat function has the energy 6 h.
    Vector u(a.size());
    Vector hat(coil.gradient->global_columns);
    hat[1 + (cells + 1) * (cells + 2)] = 1;
    for (Index i = 0; i < a.size(); ++i) {
        for (const auto& [vertex, sign] : gradient.rows[i]) u[i] += sign * hat[vertex];
        const auto [from, to] = std::pair(gradient.rows[i][0].first, gradient.rows[i][1].first);
        bool on_wall = false;
        for (int axis = 0; axis < 3; ++axis) {
            const double start = coil.coordinates[3 * from + axis];
            const double step = coil.coordinates[3 * to + axis] - start;
            EXPECT_THAT(step, testing::AnyOf(0, 1.0 / cells));
            on_wall = on_wall || (step == 0 && (start == 0 || start == 1));
        }
        EXPECT_EQ(is_fixed(a, i), on_wall);
    }
    // A sixth of that lies in the cell of the core that it touches.
    EXPECT_NEAR(dot(u, a.multiply(u)), (100 * 1.0 + 0.01 * 5.0) / cells, 1e-12);
    EXPECT_NEAR(dot(u, {coil.b.values.begin(), coil.b.values.end()}), 0, 1e-14);
}

}  // namespace
}  // namespace krylith::test
