#include <random>

#include "support/caller.hpp"
#include "support/meshes.hpp"

namespace krylith::test {
namespace {

using Vector = std::vector<double>;
using Doubles = TestMatrix<double>;

/// The same on every rank.
template <class Item>
void shuffle(std::span<Item> items) {
    std::shuffle(items.begin(), items.end(), std::mt19937(1));
}

Vector shuffled_points(Vector points) {
    shuffle(std::span(reinterpret_cast<std::array<double, 3>*>(points.data()), points.size() / 3));
    return points;
}

/// All ranks work, or only some, so that the hints are handed on.
class MeshHintsOfASolver : public testing::TestWithParam<bool> {
protected:
    static Options options() {
        if (!GetParam()) return on_the_test_device({{"precond", "jacobi"}});
        return {{"precond", "jacobi"}, {"device", "cpu"}, {"working-ranks", std::to_string((world().size() + 1) / 2)}};
    }

    /// The last rank gives all.
    void give(const Vector& points, int dimensions = 3) {
        const Buffer<double> on_device(context().device(), points);
        context().device().wait();
        const std::span<const double> all = GetParam() ? std::span(points) : span_of(on_device);
        solver.set_coordinates(all.first(on_last_rank() ? all.size() : 0), dimensions);
    }

    void give(const Doubles& gradient, Index vertices) {
        if (!GetParam()) return solver.set_gradient(CallersRows<double, LocalIndex>(gradient, 1).rows(), vertices);
        const CsrBlock<double> rows = gradient.local_rows();
        solver.set_gradient(CsrRows<double>{rows.offsets, rows.columns, rows.values}, vertices);
    }

    auto sets_up(const Doubles& a, bool updates = false) {
        return [this, rows = a.local_rows(), updates] {
            const CsrRows<double> matrix{rows.offsets, rows.columns, rows.values};
            updates ? solver.update(matrix) : solver.setup(matrix);
        };
    }

    Solver<double> solver{world().handle(), options()};
};
INSTANTIATE_TEST_SUITE_P(, MeshHintsOfASolver, testing::Bool());

TEST_P(MeshHintsOfASolver, RefuseCoordinatesThatCannotBeRight) {
    const Doubles a = Doubles::grid(16, 1, 0);
    Vector points;
    for (int y = 0; y < 16; ++y) {
        for (int x = 0; x < 16; ++x) points.insert(points.end(), {1.0 * x, 1.0 * y, 0});
    }
    const auto expect_refusal = [&](const Vector& wrong, int dimensions, const char* words) {
        give(wrong, dimensions);
        EXPECT_THAT(sets_up(a), refuses(words));
    };
    expect_refusal(points, 4, "in 4 dimensions");
    expect_refusal({points.begin() + 1, points.end()}, 3, "not 3 for each node");
    expect_refusal({points.begin() + 3, points.end()}, 3, "255 points, but the matrix has 256 rows");
    expect_refusal(Vector(points.size(), 0.1), 3, "in one place");
    expect_refusal(shuffled_points(points), 3, "do not belong to this matrix");
    Vector holed = points;
    holed[3 * 200 + 1] = NAN;
    expect_refusal(holed, 3, "node 200");

    give(points);
    sets_up(a)();
    give(shuffled_points(points));
    EXPECT_THAT(sets_up(a.times(2), true), refuses("do not belong"));
    const Vector b = random_vector<double>(a.size(), 1);
    Vector x(local_part(b).size());
    EXPECT_TRUE(solver.solve(local_part(b), x).converged);
    EXPECT_LE(a.relative_residual(b, joined(x)), 1e-8);
    give({});
    EXPECT_NO_THROW(sets_up(a.times(2), true)());
}

TEST_P(MeshHintsOfASolver, RefuseAGradientThatCannotBeRight) {
    const ElementSystem coil = whole_element_system("maxwell", 5);
    const auto a = as_test_matrix<double>(coil.a);
    const auto gradient = as_test_matrix<double>(*coil.gradient);
    const Vector points(coil.coordinates.begin(), coil.coordinates.end());
    constexpr Index vertices = 216;
    const auto expect_refusal = [&](const std::function<void(Doubles&)>& spoil, const char* words) {
        Doubles wrong = gradient;
        spoil(wrong);
        give(wrong, vertices);
        EXPECT_THAT(sets_up(a), refuses(words));
    };
    expect_refusal([](Doubles& g) { g.rows.pop_back(); }, "1114 rows and 216 columns, but the matrix has 1115");
    expect_refusal([](Doubles& g) { g.rows[900][0].second = 1; },
                   "row 900 of the gradient, counted from 0, has the entries 1 and 1");
    expect_refusal([](Doubles& g) { g.rows[900].emplace_back(0, 1); }, "more than two");
    expect_refusal([](Doubles& g) { g.rows[900][1].first = vertices; }, "outside its 216 columns");
    expect_refusal([](Doubles& g) { g.rows[900][1].second = INFINITY; }, "not finite");
    expect_refusal([](Doubles& g) { g = g.times(0); }, "no entry");
    expect_refusal([](Doubles& g) { shuffle(std::span(g.rows)); }, "does not belong to this matrix");
    give(Doubles::tridiagonal(vertices, 1, 0, -1), a.size());
    EXPECT_THAT(sets_up(a), refuses("transposed"));

    give(gradient, vertices);
    EXPECT_NO_THROW(sets_up(a)());
    give({points.begin() + 3, points.end()});
    EXPECT_THAT(sets_up(a), refuses("215 points, but the gradient has 216 columns"));
    give(shuffled_points(points));
    EXPECT_THAT(sets_up(a), refuses("do not belong to this gradient"));
    give(points);
    EXPECT_NO_THROW(sets_up(a)());
    solver.set_gradient(CsrRows<double>(), 0);
    EXPECT_THAT(sets_up(a), refuses("give the gradient too"));
}

TEST_P(MeshHintsOfASolver, GoWithThePreconditionersMatrix) {
    const ElementSystem solid = whole_element_system("solid", 3);
    const auto a = as_test_matrix<double>(solid.a);
    const CsrBlock<double> rows = a.local_rows();
    const CsrRows<double> matrix{rows.offsets, rows.columns, rows.values};
    give({solid.coordinates.begin(), solid.coordinates.end()});
    solver.set_preconditioner_matrix(matrix);
    solver.setup(matrix, dealt_owners(a.size()));
    Vector x(rows.rows());
    EXPECT_TRUE(solver.solve(local_part(random_vector<double>(a.size(), 1)), x).converged);
}

}  // namespace
}  // namespace krylith::test
