#include <numbers>

#include "support/caller.hpp"

namespace krylith::test {
namespace {

constexpr int n = 8;

/// The kth largest of tridiagonal(n, c, d, c), from 1.
double eigenvalue(double c, double d, int k) { return d + 2 * c * std::cos(k * std::numbers::pi / (n + 1)); }

template <class T>
Buffer<T> room_for(int columns) {
    return {context().device(), columns * std::ssize(local_part(std::vector<double>(n)))};
}

template <class T>
std::vector<T> whole_column(const Buffer<T>& block, int columns, int j) {
    const std::vector<T> all = block.download();
    const Index rows = block.size() / columns;
    return joined<T>({all.begin() + j * rows, all.begin() + (j + 1) * rows});
}

template <class T>
void expect_eigenpairs(const TestMatrix<T>& a, const EigenReport& report, const Buffer<T>& vectors) {
    EXPECT_TRUE(report.converged);
    const auto count = static_cast<int>(report.values.size());
    for (int j = 0; j < count; ++j) {
        std::vector<T> x = whole_column(vectors, count, j);
        const std::vector<T> image = a.multiply(x);
        for (T& entry : x) entry = entry * from_parts<T>(report.values[j].real(), report.values[j].imag());
        EXPECT_LE(relative_difference(image, x), 1e-8);
        EXPECT_NE(x, std::vector<T>(n, T{0}));
    }
}

TEST(LibraryEigensolver, TakesRowsOrAnOperatorAndFillsDeviceArrays) {
    const auto a = TestMatrix<double>::tridiagonal(n, 1, 3, 1);
    Eigensolver<double> solver(MPI_COMM_WORLD, on_the_test_device({{"basis", "dcgs2"}}));
    solver.set_stream(callers_stream());
    for (const bool matrix_free : {false, true}) {
        matrix_free ? solver.setup(as_operator(a)) : solver.setup(CallersRows<double, std::int32_t>(a, 1).rows());
        EXPECT_TRUE(solver.hermitian());
        const Buffer<double> vectors = room_for<double>(2);
        const EigenReport report = solver.solve(2, "smallest-real", span_of(vectors));
        expect_eigenpairs(a, report, vectors);
        EXPECT_EQ(report.method, "lanczos");
        EXPECT_NEAR(report.values.at(0).real(), eigenvalue(1, 3, n), 1e-12);
        EXPECT_NEAR(solver.solve(1).values.at(0).real(), eigenvalue(1, 3, 1), 1e-12);
    }
}

TEST(LibraryEigensolver, GivesComplexVectorsOfARealMatrixInTheCallersRows) {
    const auto a = TestMatrix<double>::tridiagonal(n, -1, 3, 1);
    Eigensolver<double> solver(MPI_COMM_WORLD, on_the_test_device({{"basis", "dcgs2"}}));
    solver.setup(CallersRows(a).rows(), dealt_owners(n));
    EXPECT_FALSE(solver.hermitian());
    const Buffer<ComplexDouble> vectors = room_for<ComplexDouble>(3);
    const EigenReport report = solver.solve(3, "largest-magnitude", span_of(vectors));
    expect_eigenpairs(TestMatrix<ComplexDouble>::tridiagonal(n, -1, 3, 1), report, vectors);
    EXPECT_NEAR(report.values.at(0).imag(), eigenvalue(1, 0, 1), 1e-12);
    EXPECT_THAT([&] { solver.solve(3, "largest-real", span_of(room_for<double>(3))); }, refuses("a complex array"));
}

TEST(LibraryEigensolver, TakesAMassAShiftAndAStartOnMovedRows) {
    using T = ComplexDouble;
    const auto mass = TestMatrix<double>::tridiagonal(n, 1, 4, 1);
    const auto of_pencil = [](int k) { return eigenvalue(-1, 2, k) / eigenvalue(1, 4, k); };
    const CallersRows a(TestMatrix<T>::tridiagonal(n, -1, 2, -1));
    Eigensolver<std::complex<double>> solver(MPI_COMM_WORLD, on_the_test_device());
    solver.setup(a.rows(), dealt_owners(n));
    solver.set_real_mass(CallersRows<double, std::int32_t>(mass, 1).rows());
    solver.set_start(span_of(callers_part(random_vector<T>(n, 1))));
    EXPECT_NEAR(solver.solve(2).values.at(1).real(), of_pencil(2), 1e-10);
    solver.set_shift(of_pencil(4) + 0.01);
    EXPECT_NEAR(solver.solve(1).values.at(0).real(), of_pencil(4), 1e-10);
    EXPECT_NEAR(solver.solve(1, "above").values.at(0).real(), of_pencil(5), 1e-10);

    solver.set_shift({});
    solver.setup(a.rows());
    EXPECT_THAT([&] { solver.solve(1); }, refuses("call set_mass"));
    solver.set_mass(CsrRows<std::complex<double>>{});
    EXPECT_NEAR(solver.solve(1).values.at(0).real(), eigenvalue(-1, 2, n), 1e-10);
}

TEST(LibraryEigensolver, AnInterruptionOnOneRankStopsAll) {
    Eigensolver<double> solver(MPI_COMM_WORLD, on_the_test_device({{"basis", "dcgs2"}}));
    solver.setup(CallersRows(TestMatrix<double>::tridiagonal(500, 1, 3, 1)).rows());
    if (on_last_rank()) solver.interrupt_when([] { return "the bell rang"; });
    const EigenReport report = solver.solve(1);
    EXPECT_FALSE(report.converged);
    EXPECT_EQ(report.reason, "stopped");
    EXPECT_THAT(report.diagnosis, testing::HasSubstr("the bell rang"));
}

TEST(LibraryEigensolver, BuildsABasisThatSatisfiesTheArnoldiRelation) {
    using T = ComplexDouble;
    constexpr int size = 3;
    const auto a = TestMatrix<T>::tridiagonal(n, {-1, 2}, 300, 1);
    Eigensolver<std::complex<double>> solver(MPI_COMM_WORLD, on_the_test_device());
    solver.setup(CallersRows(a).rows());
    const Buffer<T> v = room_for<T>(size + 1);
    const auto report = solver.basis(span_of(callers_part(random_vector<T>(n, 1))), size, span_of(v));
    EXPECT_LE(report.orthogonality_loss + report.relation_error, 1e-11);
    for (int j = 0; j < size; ++j) {
        std::vector<T> combined(n, T{0});
        for (int k = 0; k <= size; ++k) {
            const std::complex<double> h = report.hessenberg.at(k + j * (size + 1));
            const std::vector<T> column = whole_column(v, size + 1, k);
            for (int i = 0; i < n; ++i) combined[i] += column[i] * T{h.real(), h.imag()};
        }
        EXPECT_LE(relative_difference(combined, a.multiply(whole_column(v, size + 1, j))), 1e-11);
    }
}

TEST(LibraryEigensolver, RefusesOnEveryRank) {
    Eigensolver<double> solver(MPI_COMM_WORLD, on_the_test_device({{"basis", "dcgs2"}}));
    EXPECT_THAT([&] { solver.solve(1); }, refuses("call setup first"));
    solver.setup(CallersRows(TestMatrix<double>::tridiagonal(n, 1, 3, 1)).rows());
    const std::vector<double> start = local_part(std::vector<double>(n, 1));
    std::vector<double> vectors(start.size() * 2 + (on_last_rank() ? 1 : 0));
    EXPECT_THAT([&] { solver.solve(0); }, refuses("count is 0"));
    EXPECT_THAT([&] { solver.solve(1, "LM"); }, refuses("largest-magnitude"));
    EXPECT_THAT([&] { solver.solve(2, "largest-real", vectors); }, refuses("entries for the eigenvectors"));
    EXPECT_THAT([&] { solver.basis(start, 1, vectors); }, refuses("entries for the basis"));
    EXPECT_THAT([&] { solver.basis(vectors, 1); }, refuses("entries for the starting vector"));
    EXPECT_THAT([&] { solver.basis(start, -1); }, refuses("size is -1"));
    if (world().size() > 1) {
        EXPECT_THAT([&] { solver.solve(on_last_rank() ? 2 : 1); }, refuses("another count"));
        EXPECT_THAT([&] { solver.basis(start, on_last_rank() ? 2 : 1); }, refuses("another size"));
    }
    solver.setup(CallersRows(TestMatrix<double>::tridiagonal(500, 1, 3, 1)).rows());  // takes many cycles
    if (on_last_rank()) solver.observe([](const Status&) { throw std::runtime_error("enough"); });
    EXPECT_THAT([&] { solver.solve(1); }, testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr("enough")));
}

}  // namespace
}  // namespace krylith::test
