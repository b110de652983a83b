#include "precond/amg/quadratic.hpp"
#include "precond/solid/block_csr.hpp"
#include "precond/solid/motions.hpp"
#include "precond/solid/nodal_cycle.hpp"
#include "precond/solid/node_blocks.hpp"
#include "precond/solid/recognise.hpp"
#include "support/bricks.hpp"
#include "support/caller.hpp"
#include "support/meshes.hpp"

namespace krylith::test {
namespace {

using Doubles = TestMatrix<double>;
using testing::Contains;
using testing::HasSubstr;

SparseMatrix<double>& sparse(const System<double>& system) {
    return dynamic_cast<SparseMatrix<double>&>(system.matrix());
}

Options solid_options(const char* partition = "rows") { return {{"precond", "solid"}, {"partition", partition}}; }

template <class T>
void expect_quick(const TestMatrix<T>& a, Index most, const char* words, const Options& options = solid_options()) {
    const Report report = solve(a, a.multiply(random_vector<T>(a.size(), 1)), options).report;
    EXPECT_TRUE(report.converged) << words;
    EXPECT_LE(report.iterations, most) << words;
    EXPECT_THAT(report.notes, Contains(HasSubstr(words)));
}

template <class T, class Factor>
TestMatrix<T> scaled(const Doubles& a, const Factor& factor) {
    TestMatrix<T> made;
    for (const Doubles::Row& row : a.rows) {
        made.rows.emplace_back();
        for (const auto& [column, value] : row)
            made.rows.back().emplace_back(column, factor(made.size() - 1, column) * value);
    }
    return made;
}

/// The couplings of each first component, for `copies` fields that have nothing to do with one another.
Doubles uncoupled(const Doubles& a, int size, int copies) {
    Doubles made;
    for (Index row = 0; row < a.size() / size * copies; ++row) {
        made.rows.emplace_back();
        for (const auto& [column, value] : a.rows[row / copies * size]) {
            if (column % size == 0) made.rows.back().emplace_back(column / size * copies + row % copies, value);
        }
    }
    return made;
}

Doubles model(const char* kind, Index cells) { return as_test_matrix<double>(whole_element_system(kind, cells).a); }

class SolidOf : public testing::TestWithParam<std::vector<int>> {};
INSTANTIATE_TEST_SUITE_P(, SolidOf, testing::Values(std::vector{60, 6}, std::vector{20, 4, 3}));

TEST_P(SolidOf, TakesFewStepsHoweverItsWallIsWritten) {
    const Bricks body(GetParam(), 1);
    expect_quick(body.part(body.off_the_wall()), 24, "recovered");
    expect_quick(body.fixed_but(body.off_the_wall()), 24, "recovered");
    expect_quick(body.fixed_but(body.off_the_wall(), true), 24, "recovered");
}

TEST_P(SolidOf, IsFoundComponentByComponentWhereverItsRowsGo) {
    const Bricks body(GetParam(), 1);
    for (const char* partition : {"rows", "graph"}) {
        expect_quick(body.part(body.by_components(body.off_the_wall())), 24, "component by component",
                     solid_options(partition));
    }
}

TEST_P(SolidOf, IsFoundOnRollers) {
    const Bricks body(GetParam(), 1);
    expect_quick(body.fixed_but(body.off_the_rollers()), 32, "numbered node by node;");
    for (const char* partition : {"rows", "graph"})
        expect_quick(body.part(body.off_the_rollers()), 32, "some removed", solid_options(partition));
}

TEST_P(SolidOf, MayBeFree) { expect_quick(Bricks(GetParam(), 1).a, 24, "recovered"); }

TEST(Solid, RollersThatShiftEveryNodeAreNoticed) {
    const Bricks body({4, 3, 20}, 1);
    // The last layer restores a count that three divides.
    const auto is_free = [&](Index row) {
        return body.place(row, 2) == 0 ? row % 3 != 2 : body.place(row, 2) < 20 || row % 3 == 2;
    };
    expect_quick(body.part(body.rows_where(is_free)), 30, "some removed");
}

TEST(Solid, RollersAreFoundComponentByComponent) {
    Bricks body({10, 5, 4}, 1);
    for (Doubles::Row& row : body.a.rows) {
        for (const auto& [column, value] : Doubles::Row(row)) {
            for (Index c = 0; c < 3; ++c) row.emplace_back(column - column % 3 + c, 1e-15);
        }
    }
    expect_quick(body.part(body.by_components(body.off_the_rollers())), 30, "no regular order");
}

TEST(Solid, StiffInclusionsDoNotShareAggregates) {
    const Bricks body({36, 36}, 1, [](Bricks::Place at) {
        return std::hypot(std::fmod(at[0], 9) - 4.5, std::fmod(at[1], 9) - 4.5) < 3.6 ? 1e4 : 1;
    });
    expect_quick(body.part(body.off_the_wall()), 40, "recovered");
}

TEST(Solid, NearNullVectorsServeInAnyUnits) {
    const Bricks body({30, 8}, 2);
    const std::vector<Index> rows = body.off_the_wall();
    const auto unit = [](Index row) { return std::pow(10.0, 4 * noise(3, row)); };
    const auto a = scaled<double>(body.part(rows), [&](Index i, Index j) { return unit(i) * unit(j); });
    std::vector<double> motions;
    for (int j = 0; j < 3; ++j) {
        std::vector<double> whole;
        for (const Index row : rows) {
            const double turn = row % 2 == 0 ? -body.place(row, 1) : body.place(row, 0);
            whole.push_back((j == 2 ? turn : row % 2 == j ? 1 : 0) / unit(std::ssize(whole)));
        }
        std::ranges::copy(local_part(whole), std::back_inserter(motions));
    }
    Solver<double> solver(world().handle(), on_the_test_device(solid_options().set("block-size", "2")));
    solver.set_near_null(motions, 3);
    solver.setup(CallersRows<double>(a).rows());
    std::vector<double> x = local_part(std::vector<double>(a.size()));
    const Report report = solver.solve(local_part(a.multiply(random_vector<double>(a.size(), 1))), x);
    EXPECT_TRUE(report.converged);
    EXPECT_LE(report.iterations, 45);
}

TEST(Solid, MayBeNegativeOrDamped) {
    const Bricks body({60, 6}, 1);
    const Doubles a = body.part(body.off_the_wall());
    expect_quick(a.times(-3e9), 24, "recovered");
    expect_quick(scaled<ComplexDouble>(a, [](Index, Index) { return ComplexDouble{1, 0.1}; }), 30, "recovered");
}

TEST(Solid, SinglePrecisionInsideCostsFewSteps) {
    const Bricks body({120, 4}, 1);
    const Doubles a = body.part(body.off_the_wall());
    const std::vector<double> b = a.multiply(random_vector<double>(a.size(), 1));
    const Report mixed = solve(a, b, solid_options().set("precision", "mixed")).report;
    EXPECT_EQ(mixed.precision, "mixed");
    EXPECT_LE(mixed.iterations, solve(a, b, solid_options().set("precision", "double")).report.iterations + 3);
}

TEST(Solid, ANodeTiedToAllOthersDoesNoHarm) {
    const Bricks body({40, 10}, 1);
    Doubles a = body.part(body.off_the_wall());
    for (Index row = 2; row < a.size(); ++row) {
        for (const auto& [i, j] : {std::pair(row, row % 2), {row % 2, row}}) {
            a.rows[i].emplace_back(i, 1e-7);
            a.rows[i].emplace_back(j, -1e-7);
        }
    }
    expect_quick(a, 30, "2 displacements");
}

TEST(Solid, HintsAreUsedAndNewValuesAreTaken) {
    const Bricks body({60, 6}, 1, [](Bricks::Place at) { return at[1] < 3 ? 2 : 1; });
    const Bricks layered({60, 6}, 1, [](Bricks::Place at) { return at[1] < 3 ? 30 : 1; });
    for (const bool has_coordinates : {false, true}) {
        Solver<double> solver(world().handle(), on_the_test_device(solid_options().set("rtol", "1e-6")));
        if (has_coordinates)
            solver.set_coordinates(std::span(body.places).first(on_last_rank() ? body.places.size() : 0), 2);
        for (const Bricks* now : {&body, &layered}) {
            const Doubles a = now->fixed_but(now->off_the_wall());
            const CallersRows<double> rows(a);
            now == &body ? solver.setup(rows.rows()) : solver.update(rows.rows());
            std::vector<double> x = local_part(std::vector<double>(a.size()));
            const Report report = solver.solve(local_part(random_vector<double>(a.size(), 1)), x);
            EXPECT_TRUE(report.converged);
            EXPECT_LE(report.iterations, 30);
            EXPECT_THAT(report.notes, Contains(HasSubstr(has_coordinates ? "given coordinates" : "recovered")));
            if (now == &layered) {
                EXPECT_THAT(report.notes, Contains(HasSubstr("multigrid")));
            }
        }
    }
}

/// With the last rank giving all points.
Report solve_with_points(const Doubles& a, const std::vector<double>& points) {
    Solver<double> solver(world().handle(), on_the_test_device(solid_options()));
    solver.set_coordinates(std::span(points).first(on_last_rank() ? points.size() : 0), 2);
    solver.setup(CallersRows<double>(a).rows());
    std::vector<double> x = local_part(std::vector<double>(a.size()));
    return solver.solve(local_part(a.multiply(random_vector<double>(a.size(), 1))), x);
}

TEST(Solid, EachUnknownMayHaveAPlaceOfItsOwn) {
    const Bricks body({60, 6}, 1);
    std::vector<double> points;
    for (const Index row : body.off_the_rollers())
        points.insert(points.end(), {body.place(row, 0), body.place(row, 1)});
    const Report report = solve_with_points(body.part(body.off_the_rollers()), points);
    EXPECT_LE(report.iterations, 22);
    EXPECT_THAT(report.notes, Contains(HasSubstr("given coordinates")));
}

TEST(Solid, AFramesAnglesAreUsedOnlyIfTheyAreRigid) {
    constexpr Index length = 60;
    constexpr Index nodes = 6 * length;
    for (const double sense : {1.0, -1.0}) {
        Doubles a{std::vector<Doubles::Row>(3 * nodes)};
        const auto add_strain = [&](const Doubles::Row& terms) {
            for (const auto& [i, u] : terms) {
                for (const auto& [j, v] : terms) a.rows[i].emplace_back(j, u * v);
            }
        };
        std::vector<double> points;
        for (Index node = 0; node < nodes; ++node) {
            const Index x = node % length;
            const Index y = node / length;
            points.insert(points.end(), {1.0 * x, 1.0 * y});
            for (Index c = 0; c < 3 && x == 0; ++c) add_strain({{3 * node + c, 1}});
            for (const auto& [dx, dy] : {std::pair<Index, Index>(1, 0), {0, 1}, {1, 1}}) {
                const Index i = 3 * node;
                const Index j = 3 * (node + dx + dy * length);
                if (x + dx == length || j >= a.size()) continue;
                add_strain({{j, 1}, {i, -1}, {i + 2, sense * dy / 2}, {j + 2, sense * dy / 2}});
                add_strain({{j + 1, 1}, {i + 1, -1}, {i + 2, -sense * dx / 2}, {j + 2, -sense * dx / 2}});
                add_strain({{j + 2, 1}, {i + 2, -1}});
            }
        }
        const Report report = solve_with_points(a, points);
        EXPECT_TRUE(report.converged);
        EXPECT_LE(report.iterations, sense > 0 ? 22 : 80);
        EXPECT_THAT(report.notes, Contains(HasSubstr("given coordinates")).Times(sense > 0 ? 1 : 0));
    }
}

TEST(Solid, QuadraticElementsAreCoarsenedToLinearOnes) {
    const Bricks plane({24, 8}, 2);
    expect_quick(plane.part(plane.off_the_wall()), 26, "2 displacements at each node on quadratic elements");
    expect_quick(model("quadratic-solid", 4), 32, "3 displacements at each node on quadratic elements");
}

TEST(Solid, UncoupledComponentsAreScalarProblems) {
    const Bricks body({12, 12}, 2);
    expect_quick(uncoupled(body.part(body.off_the_wall()), 2, 3), 20, "one unknown at each node on quadratic");
}

/// The largest error in a function that is taken from the vertices to all nodes, where it is above `least`.
double interpolation_error(const Doubles& a, const std::vector<double>& values, double least = -HUGE_VAL) {
    const System<double> system = a.on_device();
    auto grid = amg::Grid<double>::of(sparse(system));
    const std::vector<double> own = local_part(values);
    grid.near_null = Vectors<double>(context().device(), std::ssize(own), 1);
    context().device().upload(grid.near_null.column(0), own.data(), own.size() * sizeof(double));
    const auto made =
        amg::linear_interpolation(grid, solid::NodeGraph::of(grid.a, 1).csr, solid::units_of(grid.a, {}).data());
    if (!made) return HUGE_VAL;
    const std::vector<double> coarse = made->p.exchange().extended(made->near_null.column(0)).download();
    const std::vector<Index> offsets = made->p.local.offsets.download();
    const std::vector<LocalIndex> columns = made->p.local.columns.download();
    const std::vector<double> weights = made->p.local.values.download();
    double worst = 0;
    for (Index row = 0; row < std::ssize(own); ++row) {
        double sum = 0;
        for (Index k = offsets[row]; k < offsets[row + 1]; ++k) sum += weights[k] * coarse[columns[k]];
        if (own[row] > least) raise_to(worst, std::abs(sum - own[row]));
    }
    return worst;
}

/// Ones between the nodes that share a cell.
Doubles pattern_of(const Doubles& a, int size) {
    Doubles made{std::vector<Doubles::Row>(a.size() / size)};
    for (Index row = 0; row < a.size(); ++row) {
        for (const auto& [column, value] : a.rows[row]) made.rows[row / size].emplace_back(column / size, 1);
    }
    return made;
}

TEST(QuadraticCoarsening, KeepsLinearFunctionsExactUpToTheBoundary) {
    const Bricks plane({16, 14}, 2);
    std::vector<double> linear;
    for (Index row = 0; row < plane.a.size(); row += 2)
        linear.push_back(1 + plane.place(row, 0) - 0.3 * plane.place(row, 1));
    EXPECT_LT(interpolation_error(pattern_of(plane.a, 2), linear), 1e-12);

    // Beside the fixed wall, no function is near null.
    const ElementSystem tetrahedra = whole_element_system("quadratic-solid", 5);
    linear.clear();
    for (Index row = 0; row < tetrahedra.a.rows(); row += 3) linear.push_back(tetrahedra.coordinates[row]);
    EXPECT_LT(interpolation_error(pattern_of(as_test_matrix<double>(tetrahedra.a), 3), linear, 0.15), 1e-12);
}

/// The unknowns of a node, and the near-null vectors.
class BlockGalerkinProduct : public testing::TestWithParam<std::pair<int, int>> {};
INSTANTIATE_TEST_SUITE_P(, BlockGalerkinProduct,
                         testing::Values(std::pair{1, 2}, std::pair{2, 3}, std::pair{3, 3}, std::pair{3, 6},
                                         std::pair{6, 6}));

// Each node is its own aggregate. The rows have 41 to 81 blocks.
TEST_P(BlockGalerkinProduct, IsRightInShortAndInLongRows) {
    const int size = GetParam().first;
    const int width = GetParam().second;
    constexpr Index nodes = 120;
    const auto entry = [](Index i, Index j) { return i == j ? 1 : 0.01 * noise(i, j); };
    const auto weight = [](Index row, Index j) { return noise(j, row); };
    Doubles a{std::vector<Doubles::Row>(nodes * size)};
    for (Index i = 0; i < a.size(); ++i) {
        for (Index j = std::max<Index>(0, i / size - 40) * size; j < std::min(nodes, i / size + 41) * size; ++j)
            a.rows[i].emplace_back(j, entry(i, j));
    }
    const auto system = System<double>::from_rows(context(), a.local_rows(size));
    const auto csr = DistributedCsr<double>::of(sparse(system));
    const RowRange own{csr.rows().first / size, csr.rows().count / size, nodes};
    std::vector<Index> offsets(own.count + 1);
    std::iota(offsets.begin(), offsets.end(), 0);
    std::vector<LocalIndex> columns(own.count);
    std::iota(columns.begin(), columns.end(), own.first);
    std::vector<double> values(own.count * size * width);
    for (Index k = 0; k < std::ssize(values); ++k) values[k] = weight(csr.rows().first + k / width, k % width);
    Device& device = context().device();
    solid::BlockCsr<double> p(csr.workers, {{device, offsets}, {device, columns}, {device, own.count}}, size, width);
    p.values.upload(values);

    const solid::NodeBlocks<double> blocks(csr, solid::NodeGraph::of(csr, size), size);
    const LocalCsr<double> made = solid::galerkin_product(blocks, p, own, true, true).rows;
    offsets = made.offsets.download();
    columns = made.columns.download();
    values = made.values.download();
    const auto expected = [&](Index row, Index column) {
        double sum = 0;
        for (Index i = row / width * size; i < (row / width + 1) * size; ++i) {
            for (Index j = column / width * size; j < (column / width + 1) * size; ++j)
                sum += weight(i, row % width) * entry(i, j) * weight(j, column % width);
        }
        return sum;
    };
    for (Index row = 0; row < width * own.count; ++row) {
        ASSERT_EQ(offsets[row + 1] - offsets[row], std::ssize(a.rows[(own.first + row / width) * size]) / size * width);
        for (Index k = offsets[row]; k < offsets[row + 1]; ++k)
            ASSERT_NEAR(values[k], expected(own.first * width + row, columns[k]), 1e-14);
    }
}

TEST(NodalCycle, IsSymmetricAndFindsNodesAmongNumbersWithGaps) {
    const Bricks body({16, 12}, 2);
    const std::vector<Index> rows = body.by_components(body.off_the_wall());
    const Doubles a = body.part(rows);
    const System<double> system = a.on_device();
    std::vector<LocalIndex> numbers;
    for (const double row : local_part(std::vector<double>(rows.begin(), rows.end())))
        numbers.push_back(static_cast<LocalIndex>(1.5 * row));
    const Buffer<LocalIndex> given(context().device(), numbers);
    const auto cycle = solid::make_nodal_cycle<double>(amg::Grid<double>::of(sparse(system)), {.hermitian = true},
                                                       {.given_rows = given.data()});
    EXPECT_THAT(cycle->account(),
                HasSubstr("2 displacements at each node on quadratic elements, numbered node by node"));
    const std::vector<double> x = random_vector<double>(a.size(), 1);
    const std::vector<double> y = random_vector<double>(a.size(), 2);
    const double form = std::inner_product(x.begin(), x.end(), product(*cycle, y, 0).begin(), 0.0);
    EXPECT_NEAR(std::inner_product(y.begin(), y.end(), product(*cycle, x, 0).begin(), 0.0) / form, 1, 1e-9);
}

TEST(Elements, AreRecognisedFromASampleOfRows) {
    const auto traits = [](const Doubles& a) {
        const ElementTraits found = recognise_elements(sparse(a.on_device()));
        return std::pair(found.nodal, found.high_order);
    };
    const Bricks linear({8, 7, 6}, 1);
    const Bricks quadratic({20, 20}, 2);
    EXPECT_EQ(traits(linear.a), std::pair(true, false));
    EXPECT_EQ(traits(linear.part(linear.by_components(linear.off_the_wall()))), std::pair(true, false));
    EXPECT_EQ(traits(linear.part(linear.off_the_rollers())), std::pair(true, false));
    EXPECT_TRUE(traits(quadratic.a).first);
    EXPECT_EQ(traits(uncoupled(quadratic.a, 2, 1)), std::pair(false, true));
    EXPECT_EQ(traits(uncoupled(linear.a, 3, 1)), std::pair(false, false));
    EXPECT_EQ(traits(Doubles::grid(24, 0, 0)), std::pair(false, false));
    EXPECT_EQ(traits(model("maxwell", 6)), std::pair(false, false));
}

}  // namespace
}  // namespace krylith::test
