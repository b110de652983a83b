#include <gtest/gtest.h>

#include <cstdio>

#include "support/environment.hpp"

namespace krylith::test {
namespace {

const Communicator* world_of_run = nullptr;

/// Stands in for the default printer on ranks other than 0, which speak only of failures.
class FailurePrinter : public testing::EmptyTestEventListener {
    void OnTestPartResult(const testing::TestPartResult& result) override {
        if (!result.failed()) return;
        std::fprintf(stderr, "[rank %d] %s:%d: %s\n", world().rank(),
                     result.file_name() != nullptr ? result.file_name() : "", result.line_number(), result.summary());
    }
};

int run() {
    const Communicator ranks(MPI_COMM_WORLD);
    world_of_run = &ranks;
    if (ranks.rank() != 0) {
        auto& listeners = testing::UnitTest::GetInstance()->listeners();
        delete listeners.Release(listeners.default_result_printer());
        listeners.Append(new FailurePrinter);
    }
    return ranks.max(RUN_ALL_TESTS());
}

}  // namespace

const Communicator& world() { return *world_of_run; }

}  // namespace krylith::test

int main(int argc, char** argv) {
    int provided = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    testing::InitGoogleTest(&argc, argv);
    const int status = krylith::test::run();
    MPI_Finalize();
    return status;
}
