#include "linalg/dense_support.hpp"
#include "support/caller.hpp"

namespace krylith::test {
namespace {

/// This rank's blocks, in both memories.
struct Operand {
    Operand(const Whole<double>& whole, Index block, GridShape grid)
        : layout(Layout::on_grid(whole.rows, whole.columns, block, grid)),
          host(own_part(whole, layout)),
          device(context().device(), host.values),
          shape{nullptr, whole.rows, whole.columns, block, block, 0, 0, std::max<Index>(1, host.rows)} {}

    template <class T>
    BlockCyclic<T> blocks(bool on_device) {
        return {on_device ? device.data() : host.values.data(),
                shape.rows,
                shape.columns,
                shape.row_block,
                shape.column_block,
                0,
                0,
                shape.leading_dimension};
    }

    Layout layout;
    Whole<double> host;
    Buffer<double> device;
    BlockCyclic<double> shape;
};

TEST(LibraryMultiplier, TakesEachOperandFromEitherMemory) {
    const GridShape grid = GridShape::squarest(world().size());
    const auto whole_a = Whole<double>::random(21, 17, 1);
    const auto whole_b = Whole<double>::random(21, 9, 2);
    const auto whole_c = Whole<double>::random(17, 9, 3);
    Whole<double> expected = product(whole_a, Op::transpose, whole_b, Op::none);
    for (std::size_t k = 0; k < expected.values.size(); ++k) expected.values[k] -= whole_c.values[k];
    Multiplier multiplier(MPI_COMM_WORLD, {grid.rows, grid.columns}, on_the_test_device());
    multiplier.set_stream(callers_stream());
    for (const int mix : {0, 1, 2}) {
        Operand a(whole_a, 4, grid);
        Operand b(whole_b, 5, grid);
        Operand c(whole_c, 3, grid);
        const bool c_on_device = mix == 0 || (mix == 1 && on_last_rank());
        multiplier.gemm('t', 'n', 1.0, a.blocks<const double>(mix != 1), b.blocks<const double>(mix != 2), -1.0,
                        c.blocks<double>(c_on_device));
        if (c_on_device) context().device().download(c.host.values.data(), c.device.data(), c.device.bytes());
        EXPECT_LE(largest_difference(c.host, own_part(expected, c.layout)), 1e-13);
    }
}

TEST(LibraryMultiplier, RefusesOnEveryRank) {
    const GridShape grid = GridShape::squarest(world().size());
    Multiplier multiplier(MPI_COMM_WORLD, {grid.rows, grid.columns}, on_the_test_device());
    Operand a(Whole<double>::random(12, 12, 1), 1, grid);
    Operand c(Whole<double>::random(12, 12, 2), 1, grid);
    const auto square_into = [&](const BlockCyclic<double>& result, double alpha = 1) {
        return [&, result, alpha] {
            multiplier.gemm('n', 'n', alpha, a.blocks<const double>(true), a.blocks<const double>(true), 0.0, result);
        };
    };
    EXPECT_THAT(square_into((on_last_rank() ? a : c).blocks<double>(true)), refuses("the same array"));
    EXPECT_THAT(square_into(on_last_rank() ? c.shape : c.blocks<double>(true)), refuses("not null"));
    if (world().size() > 1) {
        EXPECT_THAT(square_into(c.blocks<double>(true), world().rank()), refuses("another alpha"));
    }
    const Multiplier heir = std::move(multiplier);
    EXPECT_THAT(square_into(c.blocks<double>(true)), refuses("moved from"));
}

}  // namespace
}  // namespace krylith::test
