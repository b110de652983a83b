// Solvers inside solvers, put together by options alone.
#include <gmock/gmock.h>

#include <numeric>

#include "precond/child.hpp"
#include "support/caller.hpp"

namespace krylith::test {
namespace {

using Real = TestMatrix<double>;

template <class T>
Index iterations(const TestMatrix<T>& a, const Options& options) {
    const Report report = solve(a, random_vector<T>(a.size(), 1), options).report;
    EXPECT_TRUE(report.converged) << report.diagnosis;
    EXPECT_EQ(report.attempts.size(), 1U);
    return report.iterations;
}

/// Two interleaved grids. The second is driven by the first, and the first by the second only by `back`.
template <class T>
TestMatrix<T> coupled(Index edge, double back) {
    const std::array grids{TestMatrix<T>::grid(edge, 0.1, 0), TestMatrix<T>::grid(edge, 0.1, 0.2).times(0.1)};
    TestMatrix<T> a{std::vector<typename TestMatrix<T>::Row>(2 * edge * edge)};
    for (Index i = 0; i < a.size(); ++i) {
        for (const auto& [column, value] : grids.at(i % 2).rows[i / 2])
            a.rows[i].emplace_back(2 * column + i % 2, value);
        a.rows[i].emplace_back(i ^ 1, i % 2 == 0 ? back : 0.2);
    }
    return a;
}

template <class T>
class Composition : public testing::Test {};
TYPED_TEST_SUITE(Composition, WideScalars);

TYPED_TEST(Composition, EveryMethodAndEveryPreconditionerServesInsideAnother) {
    const auto a = TestMatrix<TypeParam>::grid(8, 0.1, 0);
    const Index alone = iterations(a, {{"method", "gmres"}, {"precond", "jacobi"}, {"basis", "cgs2"}});
    for (const MethodType* method : method_types()) {
        if (is_complex<TypeParam> && method->needs == MethodType::Needs::symmetric) continue;
        for (const char* steps : {"inner.max-iterations", "inner.rtol"}) {
            Options options{{"precond", "solver"}, {"inner.method", method->name}, {"inner.precond", "jacobi"}};
            options.set(steps, std::string_view(steps) == "inner.rtol" ? 0.01 : 8);
            EXPECT_LE(3 * iterations(a, options), alone) << method->name << " " << steps;
        }
    }
    for (const PreconditionerType* type : preconditioner_types()) {
        if (type->for_one_kind) continue;  // they have their own tests
        const Options options{{"precond", "solver"},
                              {"inner.precond", type->name},
                              {"inner.block-size", "2"},
                              {"inner.precision", "mixed"}};
        EXPECT_LE(2 * iterations(a, options), alone) << type->name;
    }
}

TEST(InnerSolve, OfFixedStepsOnlyEnqueuesAndAllocatesNothing) {
    const System<double> system = Real::grid(20, 0, 0).on_device();
    const Buffer<double> r(context().device(), local_part(random_vector<double>(400, 1)));
    const Buffer<double> z(context().device(), r.size());
    for (const MethodType* method : method_types()) {
        const Options options{{"inner.method", method->name}, {"inner.precond", "amg"}};
        const auto inner =
            make_preconditioner<double>(*preconditioner_named("solver"), {&system.matrix(), SolverSpec(options)});
        EXPECT_TRUE(inner->capturable());
        inner->apply(r.data(), z.data());
        const std::vector<double> first = z.download();

        const Index allocations = context().device().allocations();
        const auto enqueue = [&] { inner->apply(r.data(), z.data()); };
        const auto graph = context().device().record(enqueue);  // a wait would make that fail
        graph ? graph->launch() : enqueue();
        EXPECT_EQ(context().device().allocations(), allocations);
        EXPECT_EQ(z.download(), first) << method->name;
    }
}

TEST(InnerSolve, StopsWithTheMethodAroundIt) {
    const System<double> system = Real::grid(6, 0, 0).on_device();
    const Buffer<double> r(context().device(), local_part(random_vector<double>(36, 1)));
    const auto z = Buffer<double>::zeros(context().device(), r.size());
    Cell<int> stop(context().device());
    stop.set(1);
    for (const Options& options : {Options{}, Options{{"inner.rtol", "0.1"}}}) {
        const auto inner =
            make_preconditioner<double>(*preconditioner_named("solver"), {&system.matrix(), SolverSpec(options)});
        const Device::Unless frozen(context().device(), stop.data());
        inner->apply(r.data(), z.data());
        EXPECT_THAT(z.download(), testing::Each(0));
    }
}

TYPED_TEST(Composition, ATriangularSplitWithExactBlocksSolvesATriangularSystem) {
    const auto a = coupled<TypeParam>(6, 0);
    Options options{{"precond", "fields"}, {"block-size", "2"}, {"field0.rtol", "1e-12"}, {"field1.rtol", "1e-12"}};
    EXPECT_EQ(iterations(a, options), 1);
    EXPECT_EQ(iterations(a, options.set("fields.form", "diagonal")), 2);
    EXPECT_EQ(iterations(a, options.set("fields.form", "upper")), 2);
}

TEST(Fields, FollowTheirRowsToOtherRanksAndMayHaveNoLoad) {
    const Real a = coupled<double>(10, 0.01);
    std::vector<int> fields;
    std::vector<double> place(a.size());
    std::iota(place.begin(), place.end(), 0);
    for (const double i : local_part(place)) fields.push_back(static_cast<int>(i) % 2 * 3);
    Solver<double> solver(
        world().handle(),
        on_the_test_device({{"precond", "fields"}, {"fields.form", "diagonal"}, {"field3.method", "gmres"}}));
    solver.set_fields(fields);
    solver.setup(CallersRows<double>(a).rows(), dealt_owners(a.size()));
    std::vector<double> b(a.size());
    b[0] = 1;
    std::vector<double> x(fields.size());
    EXPECT_LE(solver.solve(local_part(b), x).iterations, 25);
    EXPECT_LE(a.relative_residual(b, joined(x)), 1e-8);

    std::ranges::fill(fields, -1);
    solver.set_fields(fields);
    EXPECT_THAT([&] { solver.setup(CallersRows<double>(a).rows()); }, refuses("whole numbers from 0"));
}

TEST(Multigrid, TakesAnySmootherAndAnyCoarseSolver) {
    if (messages_are_slow()) GTEST_SKIP() << "it takes too many messages";
    const Real a = Real::grid(40, 0, 0);
    const Options amg{{"precond", "amg"}};
    const Index usual = iterations(a, amg);
    EXPECT_LT(iterations(a, Options(amg).set("amg.smoother", "chebyshev")), usual);
    EXPECT_LT(iterations(a, Options(amg).set("amg.smoother", "chebyshev").set("precision", "mixed")), usual);
    EXPECT_LE(iterations(a, Options(amg).set("amg.smoother", "ilu")), usual + 3);
    EXPECT_LE(iterations(a, Options(amg).set("amg.smoother", "block-jacobi")), usual + 5);
    EXPECT_LE(
        iterations(
            a,
            Options(amg).set("amg.coarse-rows", 500).set("amg.coarse.rtol", 1e-3).set("amg.coarse.precond", "jacobi")),
        usual + 1);
}

TYPED_TEST(Composition, BlockJacobiInvertsTheBlocksOfNodes) {
    TestMatrix<TypeParam> a;
    for (Index i = 0; i < 360; ++i) {
        a.rows.emplace_back();
        for (Index j = i / 3 * 3; j < i / 3 * 3 + 3; ++j)
            a.rows[i].emplace_back(j, from_parts<TypeParam>(noise(i, j) + (i == j ? 3 : 0), noise(j, i)));
    }
    // A node that two ranks share is two blocks.
    EXPECT_LE(iterations(a, {{"precond", "block-jacobi"}, {"block-size", "3"}}), 1 + 2 * (world().size() - 1));
}

TEST(PreconditionerMatrix, ServesAnOperatorAndCanBeTakenAway) {
    const Real a = Real::grid(12, 0.05, 0);
    Solver<double> solver(world().handle(), on_the_test_device());
    solver.set_preconditioner_matrix(CallersRows<double>(Real::grid(12, 0, 0).times(1e5)).rows());
    solver.setup(as_operator(a, Symmetry::definite));
    const Report with = checked_solve(solver, a);
    EXPECT_EQ(with.method + " " + with.preconditioner, "cg amg");
    solver.set_preconditioner_matrix(CsrRows<double>{});
    EXPECT_GT(checked_solve(solver, a).iterations, 1.5 * with.iterations);
}

TEST(Options, OfAChildAreCheckedAtEveryDepth) {
    EXPECT_EQ(Options().set("field1.inner.amg.coarse.precond", "ILU").get("field1.inner.amg.coarse.precond"), "ilu");
    EXPECT_THAT([] { Options().set("inner.field0.precnod", "amg"); }, refuses("inner.field0.precond"));
    EXPECT_THAT([] { Options().set("inner.device", "cpu"); }, refuses("no option"));
    EXPECT_THAT([] { Options().set("amg.smoother", "fields"); }, refuses("chebyshev"));
}

}  // namespace
}  // namespace krylith::test
