#include <fmt/core.h>
#include <gmock/gmock.h>
#include <krylith/krylith.h>

#include <complex>
#include <numeric>

#include "support/scratch.hpp"

namespace krylith::test {
namespace {

using testing::DoubleNear;
using testing::Each;
using testing::HasSubstr;

constexpr int rows = 5;

bool last_rank() { return world().rank() == world().size() - 1; }

/// `wrong` on the last rank alone.
template <class T>
T on_last(T wrong, std::type_identity_t<T> right) {
    return last_rank() ? wrong : right;
}

void expect_refusal(krylith_status status, const char* words) {
    EXPECT_EQ(status, KRYLITH_BAD_INPUT);
    EXPECT_THAT(krylith_last_error(), HasSubstr(words));
}

/// A solver, and rows of a matrix with `diagonal` on its diagonal and -1 to the right of it, round to column 0.
template <class T, class I = std::int64_t>
struct Ring {
    explicit Ring(T diagonal, const std::string& options = "", I base = 0,
                  decltype(krylith_create) create = krylith_create)
        : b(rows, diagonal - 1.0), x(rows) {
        const std::string all = fmt::format("--share-gpu --device {} {}", context().device_kind(), options);
        const int scalar = std::is_same_v<T, double> ? KRYLITH_REAL : KRYLITH_COMPLEX;
        EXPECT_EQ(create(world().handle(), scalar, all.c_str(), &solver), KRYLITH_OK) << krylith_last_error();
        offsets.push_back(base);
        for (I row = rows * world().rank(); std::ssize(offsets) <= rows; ++row) {
            columns.insert(columns.end(), {row + base, (row + 1) % (rows * world().size()) + base});
            values.insert(values.end(), {diagonal, -1});
            offsets.push_back(offsets.back() + 2);
        }
    }
    Ring(const Ring&) = delete;
    ~Ring() { krylith_destroy(solver); }

    template <class Take>
    krylith_status give(Take take) {
        return take(solver, rows, 2 * rows, offsets.data(), columns.data(), values.data(), int(offsets[0]));
    }
    krylith_status solve() { return krylith_solve(solver, rows, 1, b.data(), x.data()); }

    double number(const char* key) const {
        double value = -1;
        EXPECT_EQ(krylith_report_number(solver, key, &value), KRYLITH_OK);
        return value;
    }
    std::string text(const char* key) const {
        const char* value = "";
        EXPECT_EQ(krylith_report_text(solver, key, &value), KRYLITH_OK);
        return value;
    }

    krylith_solver* solver = nullptr;
    std::vector<I> offsets, columns;
    std::vector<T> values, b, x;  ///< the solution is all ones
};

TEST(CInterface, TakesACheckpointWhoseNameIsInQuotes) {
    const Scratch folder;
    Ring<double> ring(
        2, fmt::format("precond=none method=bicgstab rtol=0 time-limit=0 checkpoint=\"{}\"", folder.path("A=1 b")));
    ring.b.front() = 7;
    ASSERT_EQ(ring.give(krylith_setup), KRYLITH_OK);
    EXPECT_EQ(ring.solve(), KRYLITH_NOT_CONVERGED);
    EXPECT_EQ(ring.number("checkpointed"), 1);
    EXPECT_THAT(folder.names(), testing::ElementsAre("A=1 b"));
}

TEST(CInterface, SolvesUpdatesAndReports) {
    Ring<double> ring(4, "method=bicgstab --precond = jacobi --rtol 1d-12");
    EXPECT_EQ(ring.give(krylith_setup), KRYLITH_OK);
    EXPECT_EQ(ring.solve(), KRYLITH_OK);
    EXPECT_THAT(ring.x, Each(DoubleNear(1, 1e-10)));
    EXPECT_EQ(ring.text("method"), "bicgstab");
    EXPECT_EQ(ring.number("nonzeros"), 2 * rows * world().size());
    EXPECT_LE(ring.number("relative_residual"), 1e-12);

    for (double& value : ring.values) value *= 2;
    EXPECT_EQ(ring.give(krylith_update), KRYLITH_OK);
    EXPECT_EQ(ring.solve(), KRYLITH_OK);
    EXPECT_THAT(ring.x, Each(DoubleNear(0.5, 1e-10)));

    double number = 0;
    expect_refusal(krylith_report_number(ring.solver, "reason", &number), "it has bytes_to_host");
    expect_refusal(krylith_report_number(ring.solver, "iterations", nullptr), "NULL");
    expect_refusal(krylith_report_text(ring.solver, nullptr, nullptr), "NULL");
}

TEST(CInterface, TakesComplexValuesAndShortIndicesFromOne) {
    Ring<std::complex<double>, std::int32_t> ring({4, 1}, "", 1);
    EXPECT_EQ(ring.give(krylith_setup32), KRYLITH_OK);
    EXPECT_EQ(ring.give(krylith_update32), KRYLITH_OK);
    EXPECT_EQ(ring.solve(), KRYLITH_OK);
    for (const auto value : ring.x) EXPECT_LT(std::abs(value - 1.0), 1e-7);
}

TEST(CInterface, AMonitorOnOneRankStopsAllWithAStatusOfItsOwn) {
    Ring<double> ring(1.001, "--method gmres --restart 1 --precond none");
    std::iota(ring.b.begin(), ring.b.end(), 1);
    const krylith_monitor stop = [](std::int64_t, double, void* context) { return *static_cast<int*>(context); };
    int answer = on_last(1, 0);
    EXPECT_EQ(krylith_stop_when(ring.solver, stop, &answer), KRYLITH_OK);
    EXPECT_EQ(ring.give(krylith_setup), KRYLITH_OK);
    EXPECT_EQ(ring.solve(), KRYLITH_NOT_CONVERGED);
    EXPECT_THAT(krylith_last_error(), HasSubstr("stopped"));
    EXPECT_EQ(ring.number("converged"), 0);
}

TEST(CInterface, CallsAnOperatorAndReportsItsFailureEverywhere) {
    Ring<double> ring(4, "--device cpu");
    const krylith_apply triple = [](const void* x, void* y, void*, void* context) {
        for (int i = 0; i < rows; ++i) static_cast<double*>(y)[i] = 3 * static_cast<const double*>(x)[i];
        return *static_cast<int*>(context);
    };
    int result = 0;
    EXPECT_EQ(krylith_set_preconditioner(ring.solver, rows, triple, &result), KRYLITH_OK);
    EXPECT_EQ(krylith_setup_operator(ring.solver, rows, triple, &result, nullptr), KRYLITH_OK);
    EXPECT_EQ(ring.solve(), KRYLITH_OK);
    EXPECT_THAT(ring.x, Each(DoubleNear(1, 1e-7)));
    EXPECT_EQ(ring.text("preconditioner"), "user");

    result = on_last(7, 0);
    EXPECT_EQ(ring.solve(), KRYLITH_CALLBACK_FAILED);
    EXPECT_THAT(krylith_last_error(), HasSubstr("returned 7"));
    result = 0;
    expect_refusal(krylith_setup_operator(ring.solver, rows, on_last<krylith_apply>(nullptr, triple), &result, nullptr),
                   "no function");
}

TEST(CInterface, ProjectsOutANullSpace) {
    Ring<double> ring(1);
    const std::vector<double> ones(rows, 1);
    EXPECT_EQ(krylith_set_null_space(ring.solver, rows, 1, ones.data()), KRYLITH_OK);
    expect_refusal(krylith_set_near_null(ring.solver, rows, 1, on_last<const double*>(nullptr, ones.data())), "NULL");
    EXPECT_EQ(ring.give(krylith_setup), KRYLITH_OK);
    ring.b[0] = 1;
    EXPECT_EQ(ring.solve(), KRYLITH_OK) << krylith_last_error();
    EXPECT_NEAR(ring.number("null_space_removed"), std::sqrt(1.0 / rows), 1e-12);
}

TEST(CInterface, RanksThatMakeDifferentCallsAreRefused) {
    if (world().size() == 1) GTEST_SKIP() << "it needs several ranks";
    Ring<double> ring(3);
    ASSERT_EQ(ring.give(krylith_setup), KRYLITH_OK);
    expect_refusal(last_rank() ? ring.solve() : ring.give(krylith_update), "all ranks must make the same calls");
    EXPECT_EQ(ring.solve(), KRYLITH_OK);
}

TEST(CInterface, BadCreationOnOneRankFailsOnAll) {
    MPI_Comm all = world().handle();
    krylith_solver* solver = nullptr;
    expect_refusal(krylith_create(all, KRYLITH_REAL, on_last("--rtoll 1", nullptr), &solver), "no option 'rtoll'");
    expect_refusal(krylith_create(all, KRYLITH_REAL, on_last("--rtol --method cg", ""), &solver), "needs a value");
    expect_refusal(krylith_create(all, on_last(0, KRYLITH_REAL), "", &solver), "KRYLITH_COMPLEX");
    expect_refusal(krylith_create(all, KRYLITH_REAL, "", on_last<krylith_solver**>(nullptr, &solver)), "NULL");
    expect_refusal(krylith_create(MPI_COMM_NULL, KRYLITH_REAL, "", &solver), "MPI_COMM_NULL");
    if (world().size() > 1) {
        expect_refusal(krylith_create(all, on_last<int>(KRYLITH_COMPLEX, KRYLITH_REAL), "", &solver), "real solver");
        expect_refusal(krylith_create(all, KRYLITH_REAL, on_last("rtol=0.1", ""), &solver), "other options");
    }
    EXPECT_EQ(solver, nullptr);
    expect_refusal(krylith_solve(solver, 0, 1, nullptr, nullptr), "no solver");
    krylith_destroy(solver);
}

TEST(CInterface, BadArraysOnOneRankFailOnAllAndLeaveTheSolverUsable) {
    Ring<double> ring(4);
    const std::int64_t* offsets = ring.offsets.data();
    const std::int64_t* columns = ring.columns.data();
    const double* values = ring.values.data();
    const auto missing = [](auto* pointer) { return on_last<decltype(pointer)>(nullptr, pointer); };
    const auto setup = [&](auto... arguments) { return krylith_setup(ring.solver, arguments...); };
    expect_refusal(ring.solve(), "no matrix");
    expect_refusal(setup(rows, 2 * rows, missing(offsets), columns, values, 0), "NULL for offsets");
    expect_refusal(setup(rows, 2 * rows, offsets, missing(columns), values, 0), "NULL for columns");
    expect_refusal(setup(rows, 2 * rows, offsets, columns, missing(values), 0), "NULL for values");
    expect_refusal(setup(on_last(-1, rows), 2 * rows, offsets, columns, values, 0), "-1 as the size");
    expect_refusal(setup(on_last(INT64_MAX, rows), 2 * rows, offsets, columns, values, 0), "as the size");
    expect_refusal(setup(rows, on_last(3, 2 * rows), offsets, columns, values, 0), "3");
    expect_refusal(setup(rows, 2 * rows, offsets, columns, values, on_last(2, 0)), "base");

    EXPECT_EQ(ring.give(krylith_setup), KRYLITH_OK);
    expect_refusal(krylith_solve(ring.solver, rows, 1, missing(ring.b.data()), ring.x.data()), "NULL for b");
    expect_refusal(krylith_solve(ring.solver, rows, 1, ring.b.data(), missing(ring.x.data())), "NULL for x");
    expect_refusal(krylith_solve(ring.solver, on_last(3, rows), 1, ring.b.data(), ring.x.data()), "has 3 entries");
    expect_refusal(krylith_solve(ring.solver, rows, on_last(0, 1), ring.b.data(), ring.x.data()), "right-hand sides");
    EXPECT_EQ(ring.solve(), KRYLITH_OK);
}

TEST(CInterface, TakesARealMeshForAComplexSystem) {
    Ring<std::complex<double>, std::int32_t> ring(3, "--precond jacobi", 1);
    const int vertices = rows * world().size();
    std::vector<double> points;
    std::vector<double> signs;
    for (int row = 0; row < rows; ++row) {
        points.insert(points.end(), {1.0 * row, 1.0 * world().rank()});
        signs.insert(signs.end(), {-1, 1});
    }
    const auto give_gradient = [&](const double* values) {
        return krylith_set_gradient32(ring.solver, rows, vertices, 2 * rows, ring.offsets.data(), ring.columns.data(),
                                      values, 1);
    };
    expect_refusal(give_gradient(on_last<const double*>(nullptr, signs.data())), "NULL for values");
    expect_refusal(krylith_set_coordinates(ring.solver, rows, on_last(0, 2), points.data()), "in 0 dimensions");
    EXPECT_EQ(give_gradient(signs.data()), KRYLITH_OK);
    EXPECT_EQ(krylith_set_coordinates(ring.solver, on_last(rows - 1, rows), 2, points.data()), KRYLITH_OK);
    expect_refusal(ring.give(krylith_setup32), "points, but the gradient has");
    EXPECT_EQ(krylith_set_coordinates(ring.solver, rows, 2, points.data()), KRYLITH_OK);
    EXPECT_EQ(ring.give(krylith_setup32), KRYLITH_OK) << krylith_last_error();
    EXPECT_EQ(ring.solve(), KRYLITH_OK);
}

TEST(CInterface, FindsEigenpairsWithAMassAndAShift) {
    Ring<double> ring(3, "", 0, krylith_create_eigensolver);
    ASSERT_EQ(ring.give(krylith_setup), KRYLITH_OK);
    for (double& value : ring.values) value = value > 0 ? 4 : 0;
    ASSERT_EQ(ring.give(krylith_set_mass), KRYLITH_OK);
    const std::complex<double> shift(0.4, 0.01);
    std::complex<double> value;
    std::vector<std::complex<double>> vector(rows);
    ASSERT_EQ(krylith_eigs(ring.solver, rows, 1, nullptr, &shift, &value, vector.data()), KRYLITH_OK)
        << krylith_last_error();
    EXPECT_NEAR(std::abs(value - 0.5), 0, 1e-8);
    EXPECT_NEAR(std::abs(vector[0] / vector[1] - 1.0), 0, 1e-6);
    std::int64_t length = 0;
    const double* residuals = nullptr;
    ASSERT_EQ(krylith_report_list(ring.solver, "relative_residuals", &length, &residuals), KRYLITH_OK);
    EXPECT_THAT(std::vector(residuals, residuals + length), testing::ElementsAre(ring.number("relative_residual")));

    expect_refusal(krylith_eigsh(ring.solver, rows, 1, nullptr, nullptr, ring.x.data(), nullptr), "not Hermitian");
    expect_refusal(krylith_eigs(ring.solver, rows, 1, nullptr, nullptr, on_last<void*>(nullptr, &value), nullptr),
                   "NULL");
    expect_refusal(ring.solve(), "not for an eigensolver");
    expect_refusal(Ring<double>(3).give(krylith_set_mass), "only for an eigensolver");
}

}  // namespace
}  // namespace krylith::test
