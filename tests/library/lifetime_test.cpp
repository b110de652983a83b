// What a long-lived program needs: nothing leaks, and nothing touches MPI outside its lifetime.
#include <malloc.h>

#include "support/caller.hpp"

namespace {

int live_communicators = 0;
bool pretend_not_started = false;
bool pretend_finished = false;

int counted(int status, const MPI_Comm* made) {
    if (*made != MPI_COMM_NULL) ++live_communicators;
    return status;
}

}  // namespace

// MPI's profiling interface lets a program stand between a library and MPI.
// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
int MPI_Comm_dup(MPI_Comm parent, MPI_Comm* made) { return counted(PMPI_Comm_dup(parent, made), made); }
int MPI_Comm_split(MPI_Comm parent, int colour, int key, MPI_Comm* made) {
    return counted(PMPI_Comm_split(parent, colour, key, made), made);
}
int MPI_Comm_split_type(MPI_Comm parent, int type, int key, MPI_Info info, MPI_Comm* made) {
    return counted(PMPI_Comm_split_type(parent, type, key, info, made), made);
}
int MPI_Comm_free(MPI_Comm* communicator) {
    --live_communicators;
    return PMPI_Comm_free(communicator);
}
int MPI_Initialized(int* flag) {
    *flag = 0;
    return pretend_not_started ? MPI_SUCCESS : PMPI_Initialized(flag);
}
int MPI_Finalized(int* flag) {
    *flag = 1;
    return pretend_finished ? MPI_SUCCESS : PMPI_Finalized(flag);
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

namespace krylith::test {
namespace {

/// glibc counts the small blocks in a thread's cache as used, so that cache is filled first.
Index host_bytes() {
    for (std::size_t size = 16; size <= 1040; size += 16) {
        std::array<void* volatile, 16> blocks{};
        for (auto& block : blocks) block = std::malloc(size);
        for (void* block : blocks) std::free(block);
    }
    const struct mallinfo2 heap = mallinfo2();
    return static_cast<Index>(heap.uordblks + heap.hblkhd);
}

/// On the CPU, device memory is the host's.
Index gpu_bytes_taken() {
    context().device().wait();
    world().barrier();
    return gpu_of(context().device()) ? -static_cast<Index>(context().device().free_bytes()) : 0;
}

/// Ten solves with an update before each, and a failure of each kind among them.
void ten_solves(Solver<double>& solver, int turn) {
    const auto a = TestMatrix<double>::grid(4, 300, turn % 2 * 0.5);
    solver.setup(CallersRows(a).rows(), turn % 3 == 0 ? dealt_owners(16) : std::vector<int>());
    for (int solve = 1; solve <= 8; ++solve) {
        solver.update(CallersRows(a.times(solve)).rows());
        EXPECT_TRUE(checked_solve(solver, a.times(solve)).converged);
    }
    EXPECT_THROW(solver.update(CallersRows(a.times(NAN)).rows()), InputError);
    EXPECT_THROW(solver.solve({}, {}), InputError);

    bool throws = false;
    LinearOperator<double> identity = as_operator(TestMatrix<double>::tridiagonal(16, 0, 1, 0));
    solver.set_preconditioner({identity.rows, [&](auto... arguments) {
                                   identity.apply(arguments...);
                                   if (throws && on_last_rank()) throw std::runtime_error("on purpose");
                               }});
    EXPECT_TRUE(checked_solve(solver, a.times(8)).converged);
    throws = true;
    const std::vector<double> new_b = local_part(random_vector<double>(16, 2));
    std::vector<double> x(new_b.size());
    EXPECT_THROW(solver.solve(new_b, x), std::runtime_error);
    solver.set_preconditioner({});
}

// MPI's and CUDA's own pools grow now and then. A leak grows in every round, so the least growth must be none.
TEST(LibraryLifetime, AThousandSolvesLeakNothing) {
    if (messages_are_slow() || world().size() > 2) GTEST_SKIP() << "too slow on over two ranks, or on a shared GPU";
    constexpr int rounds = 10;
    const int communicators = live_communicators;
    {
        Solver<double> lasting(MPI_COMM_WORLD, on_the_test_device({{"recycle", "auto"}}));
        EXPECT_GT(live_communicators, communicators);
        Index least_on_host = std::numeric_limits<Index>::max();
        Index least_on_gpu = least_on_host;
        for (int round = 0; round < rounds; ++round) {
            const Index gpu_before = gpu_bytes_taken();
            const Index host_before = host_bytes();
            int turn = 0;
            for (const char* preconditioner : {"auto", "chebyshev", "ilu", "amg", "none"}) {
                Solver<double> passing(MPI_COMM_WORLD, on_the_test_device({{"precond", preconditioner}}));
                ten_solves(passing, turn);
                ten_solves(lasting, turn++);
            }
            EXPECT_THROW(Solver<double>(MPI_COMM_WORLD, {{"trials", "nonsense"}}), InputError);
            least_on_gpu = std::min(least_on_gpu, gpu_bytes_taken() - gpu_before);
            least_on_host = std::min(least_on_host, host_bytes() - host_before);
        }
        EXPECT_LE(least_on_host, 0);
        EXPECT_LE(least_on_gpu, 0);
    }
    EXPECT_EQ(live_communicators, communicators);
}

TEST(LibraryLifetime, OneRankMayDestroyItsSolverWhileTheOthersKeepTheirs) {
    const auto a = TestMatrix<double>::grid(4, 1, 0);
    std::optional<Solver<double>> kept;
    for (int round = 0; round < 3; ++round) {
        Solver<double> solver(MPI_COMM_WORLD, on_the_test_device());
        solver.setup(CallersRows(a).rows());
        EXPECT_TRUE(checked_solve(solver, a).converged);
        kept = std::move(solver);
        if (on_last_rank()) kept.reset();
        world().barrier();
    }
}

TEST(LibraryLifetime, OutsideThatOfMpiIsAnErrorAndDestructionIsHarmless) {
    pretend_not_started = true;
    EXPECT_THAT([] { Solver<double>(MPI_COMM_WORLD); }, refuses("call MPI_Init first"));
    pretend_not_started = false;

    std::optional<Solver<double>> solver(std::in_place, MPI_COMM_WORLD, on_the_test_device());
    solver->setup(CallersRows(TestMatrix<double>::grid(4, 1, 0)).rows());
    const int communicators = live_communicators;
    pretend_finished = true;
    EXPECT_THAT([&] { solver->solve({}, {}); }, refuses("before MPI_Finalize"));
    EXPECT_THAT([] { Eigensolver<double>(MPI_COMM_WORLD); }, refuses("before MPI_Finalize"));
    solver.reset();
    pretend_finished = false;
    EXPECT_EQ(live_communicators, communicators);
}

}  // namespace
}  // namespace krylith::test
