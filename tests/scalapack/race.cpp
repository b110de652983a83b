// Times pdgemm and Krylith in turn, on the same blocks and the same BLAS: krylith_scalapack_race [ORDER [ROUNDS]]
#include <fmt/core.h>

#include <cstdlib>

#include "comm/communicator.hpp"
#include "core/stopwatch.hpp"
#include "partition/block_cyclic.hpp"
#include "scalapack/scalapack.hpp"

namespace krylith {
namespace {

void race(int n, int rounds) {
    const Communicator ranks(MPI_COMM_WORLD);
    const auto seconds = [&](const auto& work) {
        ranks.barrier();
        const Stopwatch watch;
        work();
        return ranks.max(watch.seconds());
    };
    const GridShape wide = GridShape::squarest(ranks.size());
    if (ranks.rank() == 0) fmt::print("order {}, median of {}\ngrid   block  pdgemm s  Krylith s  speed\n", n, rounds);
    for (const ProcessGrid shape : {ProcessGrid{wide.rows, wide.columns}, ProcessGrid{wide.columns, wide.rows}}) {
        const scalapack::Grid grid(shape);
        Multiplier multiplier(MPI_COMM_WORLD, shape, {{"device", "cpu"}});
        for (const int block : {64, 256}) {
            const scalapack::Matrix a(grid, n, n, {block, block}, {0, 0}, 0);
            const scalapack::Matrix b = a;
            scalapack::Matrix c = a;
            std::vector<double> theirs;
            std::vector<double> ours;
            for (int round = 0; round < rounds; ++round) {
                theirs.push_back(seconds([&] { scalapack::gemm('n', 'n', 1, a, b, 0, c); }));
                ours.push_back(seconds([&] { multiplier.gemm('n', 'n', 1.0, a.input(), b.input(), 0.0, c.output()); }));
            }
            std::ranges::sort(theirs);
            std::ranges::sort(ours);
            if (ranks.rank() != 0) continue;
            fmt::print("{} x {}  {:>5}  {:>8.3f}  {:>9.3f}  {:.2f}x\n", shape.rows, shape.columns, block,
                       theirs[rounds / 2], ours[rounds / 2], theirs[rounds / 2] / ours[rounds / 2]);
        }
        if (wide.rows == wide.columns) break;
    }
}

}  // namespace
}  // namespace krylith

int main(int argc, char** argv) {
    int provided = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    krylith::race(argc > 1 ? std::max(1, std::atoi(argv[1])) : 4096, argc > 2 ? std::max(1, std::atoi(argv[2])) : 3);
    return MPI_Finalize();
}
