#include "linalg/sell/symmetric_blocks.hpp"

#include <krylith/options.hpp>

#include "linalg/sell/stored_rows.hpp"
#include "strategy/iterative_solve.hpp"
#include "support/systems.hpp"

namespace krylith::test {
namespace {

/// The smallest rank needs about a thousand, for most of them to lie away from its borders.
Index enough_rows() { return world().size() > 4 ? 24'000 : 6000; }

DeviceCsr<double> upload(const TestMatrix<double>& a) {
    const CsrBlock<double> rows = a.local_rows();
    return upload_csr<double>(context(), rows.offsets, rows.columns, rows.values.data(), rows.entries());
}

System<double> in_nodes(const TestMatrix<double>& a) {
    return System<double>(SparseMatrix<double>::build(context(), upload(a), node_rows));
}

bool is_halved(const Matrix<double>& matrix) {
    const ProductCost cost = matrix.cost();
    return world().all(5 * cost.unread_values >= cost.stored_values);
}

std::optional<SymmetricBlocks<double>> blocks_of(const SparseMatrix<double>& matrix) {
    const SellPattern& slices = matrix.local().pattern();
    return SymmetricBlocks<double>::of(context().device(), matrix.local().to_csr(), matrix.range().first,
                                       slices.stored_rows(), slices.interior_values());
}

template <class Item>
Item item(const Item* array, Index i) {
    Item value{};
    context().device().download(&value, array + i, sizeof value);
    return value;
}

/// Row i of a group times x, by the format's description.
double row_product(const BlockRows<double>& matrix, const NodeGroup& group, int i, const std::vector<double>& x) {
    const int unknown = i % node_rows;
    double sum = 0;
    for (int k = 0; k < group.rounds * node_lanes; ++k) {
        const int place = group.first_round * slice_rows + i / node_rows * node_lanes + link_place(k);
        const BlockLink link = item(matrix.links, place);
        const MostOfBlock<double> block = item(matrix.blocks, link.block);
        for (int j = 0; j < node_rows; ++j) {
            const bool below = link.column < group.first_row + i - unknown;
            const int e = below ? j * node_rows + unknown : unknown * node_rows + j;
            const double entry = e < MostOfBlock<double>::size ? block.entries[e] : item(matrix.last_entries, place);
            if (entry != 0) sum += entry * x.at(link.column + j);
        }
    }
    return sum;
}

TEST(SymmetricBlocks, HoldTheRowsOfTheInteriorSlicesWhereverRanksCutTheNodes) {
    if (context().device().reads_halves()) GTEST_SKIP() << "its products show that";
    for (const Index n : {enough_rows(), enough_rows() + 1, enough_rows() + 2}) {
        const auto a = TestMatrix<double>::solid(n);
        const auto matrix = SparseMatrix<double>::build(context(), upload(a));
        const std::vector<double> x = random_vector<double>(n, 1);
        const std::vector<double> own = local_part(x);
        const std::vector<double> expected = local_part(a.times(std::ldexp(1.0, -matrix->exponent())).multiply(x));
        const auto blocks = blocks_of(*matrix);
        EXPECT_EQ(blocks.has_value(), matrix->rows() > 0);
        if (!blocks) continue;
        EXPECT_EQ(blocks->asymmetry(), 0);

        std::vector<int> times_taken(own.size());
        for (int g = 0; g < blocks->view().group_count; ++g) {
            const NodeGroup group = item(blocks->view().groups, g);
            for (int i = 0; i < slice_rows; ++i) {
                if ((group.rows >> i & 1U) == 0) continue;
                ++times_taken.at(group.first_row + i);
                EXPECT_NEAR(row_product(blocks->view(), group, i, own), expected[group.first_row + i], 1e-14);
            }
        }
        const SellPattern& pattern = matrix->local().pattern();
        std::vector<int> interior(own.size());
        for (const Slice& slice : pattern.slices.download(pattern.slice_count - pattern.boundary_count)) {
            for (int lane = 0; lane < slice_rows; ++lane) {
                if (slice.holds(lane)) interior.at(slice.first_row + lane) = 1;
            }
        }
        EXPECT_EQ(times_taken, interior);
    }
}

TEST(SymmetricBlocks, AreNotMadeOfScatteredEntries) {
    TestMatrix<double> a{std::vector<TestMatrix<double>::Row>(3000)};
    for (Index i = 0; i < a.size(); ++i) {
        for (Index k = 0; k < 20; ++k) a.rows[i].emplace_back((i + scramble(i * 20 + k) % 200) % a.size(), 1);
    }
    EXPECT_FALSE(blocks_of(*SparseMatrix<double>::build(context(), upload(a))));
}

TEST(SymmetricBlocks, AreNotMadeIfMostRowsNeedGhosts) {
    auto a = TestMatrix<double>::solid(enough_rows());
    for (Index i = 0; i < a.size() / 2; i += slice_rows) {
        a.rows[i].emplace_back(a.size() - 1 - i, 1);
        a.rows[a.size() - 1 - i].emplace_back(i, 1);
    }
    const auto matrix = SparseMatrix<double>::build(context(), upload(a));
    EXPECT_EQ(blocks_of(*matrix).has_value() && matrix->range().first == 0, world().size() == 1);
}

TEST(SymmetricBlocks, AnEntryWithoutItsMirrorImageIsNeitherLostNorMirrored) {
    using Entry = std::pair<Index, Index>;
    for (const auto& [row, column] : {Entry{300, 301}, {300, 304}, {304, 300}, {200, 320}, {320, 200}, {321, 200}}) {
        auto a = TestMatrix<double>::solid(enough_rows());
        a.rows[row].emplace_back(column, 1e-9);
        const System<double> system = in_nodes(a);
        const std::vector<double> x = random_vector<double>(a.size(), 1);
        EXPECT_LE(relative_difference(product(system.matrix(), x, system.matrix().exponent()), a.multiply(x)), 1e-14);

        // Only a GPU used the blocks for that. They must either hold the entry, or show that they are unfit.
        const auto matrix = SparseMatrix<double>::build(context(), upload(a));
        const auto blocks = blocks_of(*matrix);
        const std::vector<double> own = local_part(x);
        const std::vector<double> expected = local_part(a.times(std::ldexp(1.0, -matrix->exponent())).multiply(x));
        int rows_checked = 0;
        for (int g = 0; blocks && g < blocks->view().group_count; ++g) {
            const NodeGroup group = item(blocks->view().groups, g);
            for (const Index global : {row, column}) {
                const auto i = static_cast<int>(global - matrix->range().first - group.first_row);
                if (i < 0 || i >= slice_rows || (group.rows >> i & 1U) == 0) continue;
                ++rows_checked;
                const double error = row_product(blocks->view(), group, i, own) - expected[group.first_row + i];
                EXPECT_TRUE(std::abs(error) <= 1e-14 || blocks->asymmetry() > 1e-11) << row << ", " << column;
            }
        }
        EXPECT_EQ(world().max(rows_checked), 2) << row << ", " << column;
    }
}

TEST(SymmetricBlocks, MeasureTheirAsymmetryByTheDiagonal) {
    auto a = TestMatrix<double>::solid(enough_rows());
    a.rows[321].emplace_back(200, 2e-9);
    const auto blocks = blocks_of(*SparseMatrix<double>::build(context(), upload(a)));
    EXPECT_NEAR(world().max(blocks ? blocks->asymmetry() : 0), 1e-10, 1e-11);
}

TEST(SymmetricBlocks, AreKeptOnlyByADeviceThatMultipliesByThem) {
    EXPECT_EQ(is_halved(in_nodes(TestMatrix<double>::solid(enough_rows())).matrix()),
              context().device().reads_halves());
}

TEST(SymmetricBlocks, ServeAGpuInEitherPrecisionAndAfterAnUpdate) {
    if (!context().device().reads_halves()) GTEST_SKIP() << "only a GPU multiplies by them";
    for (const Index n : {enough_rows(), enough_rows() + 1, enough_rows() + 2}) {
        const auto a = TestMatrix<double>::solid(n);
        const auto first = SparseMatrix<double>::build(context(), upload(a.times(0.7)), node_rows);
        const auto matrix = first->with_values(upload(a));
        EXPECT_TRUE(is_halved(*matrix));
        const std::vector<double> x = random_vector<double>(n, 1);
        EXPECT_LE(relative_difference(product(*matrix, x, matrix->exponent()), a.multiply(x)), 1e-14);
        const auto single = matrix->scaled<float>(nullptr);
        EXPECT_LE(relative_difference(product(*single, x, matrix->exponent()), a.multiply(x)), 1e-6);
    }
}

TEST(SymmetricBlocks, ComeBackAfterAnUnsymmetricUpdate) {
    if (!context().device().reads_halves()) GTEST_SKIP() << "only a GPU multiplies by them";
    const auto a = TestMatrix<double>::solid(enough_rows());
    auto skewed = a;
    for (Index i = 0; i < a.size(); i += 7) {
        for (auto& [column, value] : skewed.rows[i]) value *= 2;
    }
    const auto second = SparseMatrix<double>::build(context(), upload(a), node_rows)->with_values(upload(skewed));
    EXPECT_EQ(second->cost().unread_values, 0);
    EXPECT_TRUE(is_halved(*second->with_values(upload(a))));
}

TEST(SymmetricBlocks, AResidualSeesAnAsymmetryThatTheIterationOverlooks) {
    if (!context().device().reads_halves()) GTEST_SKIP() << "only a GPU multiplies by them";
    auto a = TestMatrix<double>::solid(enough_rows());
    constexpr double stray = 1e-17;
    a.rows[321].emplace_back(200, stray);
    const System<double> system = in_nodes(a);
    Device& device = context().device();
    EXPECT_TRUE(is_halved(system.matrix()));

    std::vector<double> unit(a.size());
    unit[200] = 1;
    const Buffer<double> x(device, local_part(unit));
    const auto b = Buffer<double>::zeros(device, x.size());
    const Buffer<double> r(device, x.size());
    const Cell<double> squared_norm(device);
    system.matrix().residual(b.data(), x.data(), r.data(), squared_norm.data());
    EXPECT_EQ(std::ldexp(joined(r.download())[321], system.matrix().exponent()), -stray);
}

TEST(SymmetricBlocks, EachMethodForSymmetricMatricesSolvesWithThem) {
    if (!context().device().reads_halves()) GTEST_SKIP() << "only a GPU multiplies by them";
    const auto a = TestMatrix<double>::solid(enough_rows());
    const std::vector<double> b = random_vector<double>(a.size(), 1);
    EXPECT_TRUE(is_halved(in_nodes(a).matrix()));
    for (const auto& [method, preconditioner, precision] : {std::array{"cg", "jacobi", "double"},
                                                            {"cg", "jacobi", "mixed"},
                                                            {"cg", "amg", "auto"},
                                                            {"minres", "jacobi", "double"},
                                                            {"gmres", "none", "mixed"}}) {
        const Options options{{"method", method}, {"precond", preconditioner}, {"precision", precision}};
        const Settings settings(options);
        PreparedSystem<double> prepared(in_nodes(a), settings);
        std::vector<double> x(local_part(b).size());
        EXPECT_TRUE(solve_iteratively(prepared, local_part(b).data(), x.data(), 1).converged)
            << method << " " << preconditioner;
        EXPECT_LE(a.relative_residual(b, joined(x)), 1e-8);
    }
}

}  // namespace
}  // namespace krylith::test
