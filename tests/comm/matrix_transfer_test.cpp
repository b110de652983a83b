#include "comm/matrix_transfer.hpp"

#include <gtest/gtest.h>

#include <numeric>
#include <random>

#include "device/buffer.hpp"
#include "partition/block_cyclic.hpp"
#include "support/environment.hpp"

namespace krylith::test {
namespace {

/// A part's indices, by dealing them out one by one.
std::vector<Index> dealt_to(const Dealing& dealing, int part) {
    std::vector<Index> indices;
    int owner = dealing.first_part;
    for (Index index = 0, left = dealing.first_block; index < dealing.first + dealing.length + 3; ++index) {
        if (owner == part || owner == Dealing::all_parts) indices.push_back(index);
        if (--left > 0 || owner == Dealing::all_parts) continue;
        left = dealing.block;
        owner = (owner + 1) % dealing.parts;
    }
    return indices;
}

/// This rank's entries. Each in the rectangle tells its place there, and those around it are -1.
std::vector<double> labels(DealtMatrix& matrix) {
    const auto place = static_cast<int>(std::ranges::find(matrix.ranks, world().rank()) - matrix.ranks.begin());
    std::vector<double> entries;
    if (place == std::ssize(matrix.ranks)) return entries;
    const std::vector<Index> rows = dealt_to(matrix.rows, place / matrix.columns.parts);
    matrix.stride = std::ssize(rows);
    for (const Index column : dealt_to(matrix.columns, place % matrix.columns.parts)) {
        for (const Index row : rows) {
            const Index i = row - matrix.rows.first;
            const Index j = column - matrix.columns.first;
            const bool inside = std::min(i, j) >= 0 && i < matrix.rows.length && j < matrix.columns.length;
            entries.push_back(inside ? static_cast<double>(1 + i + 1000 * j) : -1);
        }
    }
    return entries;
}

std::vector<double> blanked(std::vector<double> entries) {
    std::ranges::replace_if(
        entries, [](double entry) { return entry > 0; }, 0);
    return entries;
}

TEST(DistributedTransfer, RectanglesReachTheWorkersAndComeBackInAnyLayout) {
    Device& device = context().device();
    const auto stream = Stream::make(device, Stream::Kind::main);
    std::mt19937 random(1);
    const auto draw = [&](int least, int most) { return std::uniform_int_distribution(least, most)(random); };
    for (int trial = 0; trial < 24; ++trial) {
        const Index m = draw(1, 40);
        const Index n = draw(1, 40);
        const auto on_last_ranks = [&](int count, bool any) {
            GridShape grid = GridShape::squarest(count);
            if (draw(0, 1) == 1) std::swap(grid.rows, grid.columns);
            const auto dealing = [&](Index length, int parts) {
                const int block = draw(1, 9);
                return any ? Dealing{draw(0, 9), length, draw(1, 12), block, draw(-1, parts - 1), parts}
                           : Dealing{0, length, block, block, 0, parts};
            };
            DealtMatrix matrix{dealing(m, grid.rows), dealing(n, grid.columns), std::vector<int>(count)};
            std::iota(matrix.ranks.begin(), matrix.ranks.end(), world().size() - count);
            return matrix;
        };
        DealtMatrix given = on_last_ranks(world().size(), true);
        DealtMatrix copy = on_last_ranks(draw(1, world().size()), false);
        const bool works = world().rank() >= copy.ranks[0];
        MatrixTransfer transfer(world(), works ? &device : nullptr,
                                {.window_bytes = Index{8} * draw(30, 300), .shares_memory = trial % 2 == 0});
        std::vector<double> entries = labels(given);
        const std::vector<double> expected = labels(copy);
        const Buffer<double> on_device(device, blanked(expected));
        given.values = entries.data();
        copy.values = on_device.data();

        transfer.move<double>(MatrixTransfer::Direction::to_workers, given, copy, stream.get());
        EXPECT_EQ(on_device.download(), expected) << "trial " << trial;
        std::vector<double> returned = blanked(entries);
        given.values = returned.data();
        transfer.move<double>(MatrixTransfer::Direction::from_workers, given, copy, stream.get());
        EXPECT_EQ(returned, entries) << "trial " << trial;
    }
}

}  // namespace
}  // namespace krylith::test
