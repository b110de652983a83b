// Where the caller's arrays lie, how they count, and on which ranks.
#include "strategy/cost_model_kernels.hpp"
#include "support/caller.hpp"

namespace krylith::test {
namespace {

template <class T>
class LibraryArrays : public testing::Test {};
TYPED_TEST_SUITE(LibraryArrays, WideScalars);

TYPED_TEST(LibraryArrays, GiveTheSameBitsInEveryMemoryWidthAndBase) {
    using T = TypeParam;
    const auto a = TestMatrix<T>::grid(7, 30, 0.5);
    const CsrBlock<T> host = a.local_rows();
    Solver<PublicScalar<T>> solver(MPI_COMM_WORLD, on_the_test_device({{"method", "bicgstab"}}));
    solver.setup({host.offsets,
                  host.columns,
                  {reinterpret_cast<const PublicScalar<T>*>(host.values.data()), host.values.size()}});
    const Report expected = checked_solve(solver, a);
    EXPECT_TRUE(expected.converged);

    solver.setup(CallersRows<T>(a, 1).rows());
    EXPECT_EQ(checked_solve(solver, a).residual_history, expected.residual_history);
    solver.setup(CallersRows<T, std::int32_t>(a).rows());
    EXPECT_EQ(checked_solve(solver, a).residual_history, expected.residual_history);

    const CallersRows<T, std::int32_t> from_one(a, 1);
    std::vector<std::int32_t> host_columns;
    for (const Index column : host.columns) host_columns.push_back(static_cast<std::int32_t>(column + 1));
    solver.setup({from_one.rows().offsets, host_columns, from_one.rows().values, 1});
    EXPECT_EQ(checked_solve(solver, a).residual_history, expected.residual_history);
}

TEST(LibraryDevice, ReadsArraysOnlyAfterTheCallersStreamHasWrittenThem) {
    Device& device = context().device();
    const auto a = TestMatrix<double>::grid(7, 30, 0);
    const std::vector<double> whole_b = random_vector<double>(a.size(), 1);
    const Buffer<double> source = callers_part(whole_b);
    Buffer<double> b = callers_part(std::vector<double>(a.size()));
    const Buffer<double> x = callers_part(std::vector<double>(a.size()));
    Solver<double> solver(MPI_COMM_WORLD, on_the_test_device());
    solver.set_stream(callers_stream());
    solver.setup(CallersRows(a).rows());

    const Cell<double> sum(device);
    device.run(solver.on_gpu() ? Index{1} << 28 : 1, SpinArithmetic{}, sum.data());  // holds the copy back
    b.copy_from(source.data());
    EXPECT_TRUE(solver.solve(span_of(b), span_of(x)).converged);
    EXPECT_LE(a.relative_residual(whole_b, joined(x.download())), 1e-8);
}

TEST(LibraryDevice, KeepsTheMatrixAndTheVectorsOffTheHost) {
    const bool on_gpu = gpu_of(context().device()).has_value();
    const auto a = TestMatrix<double>::grid(on_gpu ? 700 : 10, 30, 0);
    const auto vector_bytes = static_cast<Index>(a.size() * sizeof(double));
    const std::optional<int> gpu_before = current_gpu();
    const CallersRows<double, std::int32_t> given(a);
    for (const char* preconditioner : {"auto", "amg"}) {
        if (messages_are_slow() && preconditioner != std::string_view("auto")) continue;
        Solver<double> solver(MPI_COMM_WORLD, on_the_test_device({{"precond", preconditioner}}));
        EXPECT_EQ(solver.on_gpu(), on_gpu);
        solver.setup(given.rows());
        EXPECT_LT(checked_solve(solver, a).bytes_to_host, vector_bytes / 2) << preconditioner;
        solver.update(given.rows());
        EXPECT_LT(checked_solve(solver, a).bytes_to_host, vector_bytes / 2) << preconditioner;

        const std::vector<double> b = local_part(random_vector<double>(a.size(), 1));
        std::vector<double> x(b.size());
        EXPECT_EQ(solver.solve(b, x).bytes_to_host >= vector_bytes, on_gpu) << "the count must see a host array";
    }
    EXPECT_EQ(current_gpu(), gpu_before);
}

TEST(LibraryDevice, ASolverOnTheCpuRefusesArraysOnAGpu) {
    const auto a = TestMatrix<double>::grid(4, 30, 0);
    Solver<double> solver(MPI_COMM_WORLD, {{"device", "cpu"}});
    const auto set_up = [&] { solver.setup(CallersRows(a).rows()); };
    if (!gpu_of(context().device())) GTEST_SKIP() << "it needs a GPU";
    EXPECT_THAT(set_up, refuses("in GPU memory"));
    const CsrBlock<double> host = a.local_rows();
    solver.setup({host.offsets, host.columns, host.values});
    EXPECT_THAT([&] { checked_solve(solver, a); }, refuses("b in GPU memory"));
    solver.set_null_space(span_of(callers_part(std::vector<double>(a.size(), 1))));
    EXPECT_THAT([&] { solver.setup({host.offsets, host.columns, host.values}); }, refuses("in GPU memory"));
}

TEST(LibraryDevice, KeepsACopyOfNullVectors) {
    Solver<double> solver(MPI_COMM_WORLD, on_the_test_device());
    solver.set_null_space(span_of(callers_part(std::vector<double>(6, 3))));
    solver.setup(CallersRows(free_chain(6)).rows());
    const Buffer<double> x = callers_part(std::vector<double>(6));
    const Report report = solver.solve(span_of(callers_part<double>({2, 1, 1, 1, 1, 0})), span_of(x));
    EXPECT_TRUE(report.converged);
    EXPECT_LE(relative_difference<double>(joined(x.download()), {2.5, 1.5, 0.5, -0.5, -1.5, -2.5}), 1e-7);
}

TEST(LibraryRanks, TwoHalvesOfAJobSolveDifferentSystemsAtOnce) {
    const int half = world().rank() % 2;
    const Communicator part = world().split(half, world().rank());
    Solver<double> solver(part.handle(), on_the_test_device({{"rtol", half == 0 ? "1e-10" : "1e-11"}}));

    // Each rank has two rows of d I + 1 1ᵀ.
    const int n = 2 * part.size();
    const double d = 2 + half;
    std::vector<std::int32_t> columns;
    std::vector<double> values;
    for (int k = 0; k < 2 * n; ++k) {
        columns.push_back(k % n);
        values.push_back(k % n == 2 * part.rank() + k / n ? d + 1 : 1);
    }
    solver.setup({std::vector<std::int32_t>{0, n, 2 * n}, columns, values});
    std::vector<double> x(2);
    for (int solves = 0; solves <= half; ++solves) EXPECT_EQ(solver.solve(std::vector{1.0, 1.0}, x).ranks, part.size());
    EXPECT_THAT(x, testing::Each(testing::DoubleNear(1 / (d + n), 1e-10)));
}

TEST(LibraryRanks, NothingIsPrinted) {
    if (messages_are_slow()) GTEST_SKIP() << "too slow on ranks that take turns on a GPU";
    auto a = TestMatrix<double>::grid(8, 0.1, 0.5);
    a.rows[3].clear();
    testing::internal::CaptureStdout();
    testing::internal::CaptureStderr();
    std::size_t attempts = 0;
    for (const char* direct : {"auto", "never"}) {
        Solver<double> solver(MPI_COMM_WORLD, on_the_test_device({{"direct", direct}, {"max-iterations", "500"}}));
        solver.setup(CallersRows(a).rows(), dealt_owners(a.size()));
        attempts += checked_solve(solver, a).attempts.size();
    }
    EXPECT_EQ(testing::internal::GetCapturedStdout() + testing::internal::GetCapturedStderr(), "");
    EXPECT_GT(attempts, 2);
}

}  // namespace
}  // namespace krylith::test
