#include <gmock/gmock.h>

#include "scalapack/scalapack.hpp"
#include "support/environment.hpp"

namespace krylith::test {
namespace {

using scalapack::Matrix;

void compare(const scalapack::Grid& grid, Multiplier& multiplier, std::array<int, 3> lengths, char op_a, char op_b,
             bool uniform) {
    const auto [m, n, k] = lengths;
    const auto make = [&](int rows, int columns, char op, int variant) {
        if (op != 'n') std::swap(rows, columns);
        if (uniform) return Matrix(grid, rows, columns, {8, 8}, {0, 0}, 0);
        return Matrix(grid, rows, columns, {3 + variant, 7 - variant},
                      {variant % grid.shape.rows, (variant + 1) % grid.shape.columns}, variant);
    };
    const Matrix a = make(m, k, op_a, 0);
    const Matrix b = make(k, n, op_b, 1);
    Matrix theirs = make(m, n, 'n', 2);
    Matrix ours = theirs;
    scalapack::gemm(op_a, op_b, 1.5, a, b, -0.5, theirs);
    multiplier.gemm(op_a, op_b, 1.5, a.input(), b.input(), -0.5, ours.output());
    EXPECT_THAT(ours.values, testing::Pointwise(testing::DoubleNear(1e-12), theirs.values))
        << m << " x " << n << " x " << k << ' ' << op_a << op_b << " on " << grid.shape.rows << " grid rows";
}

TEST(Scalapack, TheSameBlocksGiveTheSameProduct) {
    for (int rows = 1; rows <= world().size(); ++rows) {
        if (world().size() % rows != 0) continue;
        const scalapack::Grid grid({rows, world().size() / rows, rows % 2 == 0});
        Multiplier multiplier(MPI_COMM_WORLD, grid.shape, {{"device", context().device_kind()}, {"share-gpu", "true"}});
        for (const auto lengths : {std::array{67, 53, 41}, {90, 2, 77}, {5, 6, 200}}) {
            for (const std::string_view ops : {"nn", "tn", "nt", "tt"}) {
                compare(grid, multiplier, lengths, ops[0], ops[1], true);
                compare(grid, multiplier, lengths, ops[0], ops[1], false);
            }
        }
    }
}

}  // namespace
}  // namespace krylith::test
