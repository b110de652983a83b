#include <algorithm>
#include <map>
#include <numeric>
#include <random>

#include "precond/maxwell/recognise.hpp"
#include "precond/preconditioner.hpp"
#include "support/caller.hpp"
#include "support/meshes.hpp"

namespace krylith::test {
namespace {

using Real = TestMatrix<double>;

/// A curl-curl matrix, with what a user could tell of its mesh.
struct Edges {
    Real a;
    Real gradient;
    std::vector<double> points;
    int dimensions = 3;

    [[nodiscard]] Index vertices() const { return std::ssize(points) / dimensions; }
};

/// Eddy currents in a core, between walls that are rows of the identity.
Edges tetrahedra(Index cells) {
    const ElementSystem system = whole_element_system("maxwell", cells);
    return {as_test_matrix<double>(system.a),
            as_test_matrix<double>(*system.gradient),
            {system.coordinates.begin(), system.coordinates.end()}};
}

/// Yee's grid of `side` points each way, with natural boundaries. The edges come direction by direction.
Edges grid(int dimensions, Index side, double mass) {
    const std::vector<Index> steps{1, side, side * side, side * side * side};
    Edges made{.a = {}, .gradient = {}, .points = {}, .dimensions = dimensions};
    for (Index vertex = 0; vertex < steps[dimensions]; ++vertex) {
        for (int k = 0; k < dimensions; ++k)
            made.points.push_back(static_cast<double>(Index{vertex / steps[k] % side}));
    }
    std::map<std::pair<Index, int>, Index> numbers;
    for (int k = 0; k < dimensions; ++k) {
        for (Index vertex = 0; vertex < steps[dimensions]; ++vertex) {
            if (vertex / steps[k] % side == side - 1) continue;
            numbers[{vertex, k}] = made.a.size();
            made.a.rows.push_back({{made.a.size(), mass}});
            made.gradient.rows.push_back({{vertex, -1}, {vertex + steps[k], 1}});
        }
    }
    for (const auto& [start, edge] : numbers) {
        const auto [vertex, k] = start;
        for (int l = 0; l < k; ++l) {
            if (!numbers.contains({vertex, l})) continue;
            const Real::Row face{{edge, 1},
                                 {numbers.at({vertex + steps[k], l}), 1},
                                 {numbers.at({vertex + steps[l], k}), -1},
                                 {numbers.at({vertex, l}), -1}};
            for (const auto& [i, x] : face) {
                for (const auto& [j, y] : face) made.a.rows[i].emplace_back(j, x * y);
            }
        }
    }
    return made;
}

/// In another order, with other directions, and with scales that differ by up to `spread`.
Edges disguised(const Edges& edges, double spread) {
    std::vector<Index> places(edges.a.size());
    std::iota(places.begin(), places.end(), 0);
    for (auto first = places.begin(); places.end() - first >= 100; first += 100)
        std::shuffle(first, first + 100, std::mt19937(1));
    const auto scale = [&](Index i) { return std::copysign(std::pow(spread, noise(1, i) / 2), noise(2, i)); };
    Edges made = edges;
    for (Index i = 0; i < edges.a.size(); ++i) {
        for (auto& [j, value] : made.a.rows[places[i]] = edges.a.rows[i])
            value *= scale(i) * scale(std::exchange(j, places[j]));
        for (auto& entry : made.gradient.rows[places[i]] = edges.gradient.rows[i]) entry.second /= scale(i);
    }
    return made;
}

template <class T>
TestMatrix<T> shifted(const Real& a, const std::function<T(Index)>& shift) {
    TestMatrix<T> made{std::vector<typename TestMatrix<T>::Row>(a.size())};
    for (Index i = 0; i < a.size(); ++i) {
        for (const auto& [j, value] : a.rows[i]) made.rows[i].emplace_back(j, T{value});
        made.rows[i].emplace_back(i, shift(i));
    }
    return made;
}

Options maxwell() { return {{"precond", "maxwell"}, {"max-iterations", "100"}}; }

template <class T>
Index steps_for(const TestMatrix<T>& a) {
    const Report report = solve(a, a.multiply(random_vector<T>(a.size(), 1)), maxwell()).report;
    EXPECT_TRUE(report.converged);
    return report.iterations;
}

Report solve_with_hints(const Edges& edges, bool with_coordinates) {
    Solver<double> solver(MPI_COMM_WORLD, on_the_test_device(maxwell()));
    solver.set_gradient(CallersRows(edges.gradient).rows(), edges.vertices());
    if (with_coordinates)
        solver.set_coordinates(std::span(edges.points).first(on_last_rank() ? edges.points.size() : 0),
                               edges.dimensions);
    solver.setup(CallersRows(edges.a).rows());
    return checked_solve(solver, edges.a);
}

template <class T>
bool is_recognised(const TestMatrix<T>& a) {
    return maxwell::looks_like_curl_curl(dynamic_cast<SparseMatrix<T>&>(a.on_device().matrix()));
}

TEST(Maxwell, RecoversTheGradientOfTetrahedraInAnyDirectionsAndScales) {
    const Edges edges = tetrahedra(6);
    EXPECT_LE(steps_for(disguised(edges, 1).a), 25);
    EXPECT_LE(steps_for(disguised(edges, 10).a.times(-1)), 25);
}

TEST(Maxwell, FindsEveryVertexOfAGrid) {
    const Real a = disguised(grid(3, 8, 1e-4), 3).a;
    const Report report = solve(a, random_vector<double>(a.size(), 1), maxwell()).report;
    EXPECT_TRUE(report.converged);
    EXPECT_LE(report.iterations, 25);
    EXPECT_THAT(report.notes, testing::Contains(testing::HasSubstr("at 512 vertices")));
}

TEST(Maxwell, NeedsNoMassTermOutsideConductors) {
    const Edges edges = grid(3, 8, 0);
    EXPECT_LE(steps_for(edges.a), 20);
    EXPECT_LE(
        steps_for(shifted<double>(edges.a, [&](Index i) { return edges.gradient.rows[i][1].first < 128 ? 0.01 : 0; })),
        20);
}

TEST(Maxwell, FindsThePotentialsOfSeparateConductors) {
    const Edges edges = grid(2, 32, 1e-6);
    const auto conducts = [&](const auto& end) { return end.first % 8 >= 4 && end.first / 32 % 8 >= 4; };
    const Real a = shifted<double>(
        edges.a, [&](Index i) { return std::ranges::all_of(edges.gradient.rows[i], conducts) ? 100 : 0; });
    const Report report = solve(a, random_vector<double>(a.size(), 1), maxwell().set("rtol", 1e-6)).report;
    EXPECT_TRUE(report.converged);
    EXPECT_LE(report.iterations, 25);
}

TEST(Maxwell, SolvesEddyCurrentsInEitherConventionOfTime) {
    for (const double omega : {1e-2, -1e-2}) {
        EXPECT_LE(steps_for(shifted<ComplexDouble>(grid(3, 7, 0).a,
                                                   [&](Index) {
                                                       return ComplexDouble{0, omega};
                                                   })),
                  25);
    }
}

TEST(Maxwell, OnlySmoothsWhereTheMassTermDominatesEverywhere) { EXPECT_LE(steps_for(grid(3, 6, 10).a), 10); }

TEST(Maxwell, UsesTheGivenGradientAndCoordinates) {
    for (const Edges& edges : {disguised(grid(3, 8, 1e-3), 3), grid(2, 30, 1e-3)}) {
        for (const bool with_coordinates : {false, true}) {
            const Report report = solve_with_hints(edges, with_coordinates);
            EXPECT_TRUE(report.converged);
            EXPECT_LE(report.iterations, 20);
            EXPECT_THAT(report.notes, testing::Contains(testing::EndsWith(
                                          with_coordinates ? "given gradient and coordinates" : "given gradient")));
        }
    }
}

TEST(Maxwell, RefusesAGradientInOtherDirectionsOrScales) {
    const Edges edges = grid(2, 20, 1e-3);
    for (const double factor : {-1.0, 1.5}) {
        Edges wrong = edges;
        for (Index i = 0; i < wrong.a.size(); i += 3) {
            for (auto& entry : wrong.gradient.rows[i]) entry.second *= factor;
        }
        EXPECT_THAT([&] { solve_with_hints(wrong, false); }, refuses("gradient"));
    }
}

TEST(Maxwell, IsUnsuitedToALaplacian) {
    const System<double> system = Real::grid(50, 0, 0).on_device();
    EXPECT_THROW(make_preconditioner<double>(*preconditioner_named("maxwell"), {&system.matrix()}), Unsuited);
}

// The mass term is negative, but the walls give the gradients' matrix positive rows.
TEST(Maxwell, SolvesLongWavesBetweenWalls) {
    const Edges edges = grid(3, 8, -0.02);
    const auto on_wall = [](const auto& end) { return end.first < 64; };
    const Real a = shifted<double>(
        edges.a, [&](Index i) { return std::ranges::all_of(edges.gradient.rows[i], on_wall) ? 1e4 : 0; });
    const Report report = solve(a, random_vector<double>(a.size(), 1), maxwell().set("method", "gmres")).report;
    EXPECT_TRUE(report.converged);
    EXPECT_LE(report.iterations, 30);
}

TEST(Maxwell, DoesNotBlameTheGradientForShortWaves) {
    EXPECT_THROW(solve_with_hints(grid(2, 20, -0.9), false), Unsuited);
}

TEST(Maxwell, FollowsNewValuesUnderAnotherScaling) {
    const Edges edges = disguised(grid(2, 24, 1e-3), 1e3);
    Solver<double> solver(MPI_COMM_WORLD, on_the_test_device(maxwell()));
    const auto with_mass = [&](double mass) {
        return shifted<double>(edges.a, [&](Index i) {
            const auto [head, weight] = edges.gradient.rows[i][1];
            return head < 240 ? mass / squared(weight) : 0;
        });
    };
    solver.setup(CallersRows(with_mass(0)).rows());
    EXPECT_LE(checked_solve(solver, with_mass(0)).iterations, 25);
    solver.update(CallersRows(with_mass(50)).rows());
    const Report report = checked_solve(solver, with_mass(50));
    EXPECT_LE(report.iterations, 25);
    EXPECT_THAT(report.notes, testing::Contains(testing::HasSubstr("kept its transfers")));
}

TEST(Maxwell, SearchesAgainWhenAConductorHasGone) {
    const System<double> heavy = grid(2, 20, 10).a.on_device();
    const System<double> light = grid(2, 20, 1e-6).a.on_device();
    const PreconditionerType& type = *preconditioner_named("maxwell");
    EXPECT_FALSE(make_preconditioner<double>(type, {&heavy.matrix()})->take_values(light.matrix()));
    EXPECT_TRUE(make_preconditioner<double>(type, {&light.matrix()})->take_values(heavy.matrix()));
}

TEST(Maxwell, IsRecognisedOnEdgesAlone) {
    EXPECT_TRUE(is_recognised(disguised(tetrahedra(7), 3).a));
    EXPECT_TRUE(is_recognised(grid(2, 20, 1e-4).a));
    EXPECT_TRUE(is_recognised(grid(3, 7, 0).a));
    EXPECT_FALSE(is_recognised(grid(3, 12, -0.12).a));
    EXPECT_FALSE(is_recognised(Real::grid(20, 0, 0)));
    EXPECT_FALSE(is_recognised(Real::solid(300)));
    EXPECT_FALSE(is_recognised(as_test_matrix<double>(whole_element_system("solid", 3).a)));
}

}  // namespace
}  // namespace krylith::test
