#include "partition/quality.hpp"

#include <gmock/gmock.h>

#include <krylith/error.hpp>
#include <map>
#include <set>

#include "partition/patterns.hpp"

namespace krylith::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

/// The vector entries that each part sends to each other one, found from the whole matrix.
std::map<std::pair<int, int>, std::set<Index>> messages(const WholePattern& whole, const std::vector<int>& parts) {
    std::map<std::pair<int, int>, std::set<Index>> sent;
    for (Index row = 0; row < std::ssize(whole); ++row) {
        for (const Index column : whole[row]) {
            if (parts[column] != parts[row]) sent[{parts[column], parts[row]}].insert(column);
        }
    }
    return sent;
}

TEST(PartitionQuality, AgreesWithACountOverTheWholeMatrix) {
    const WholePattern whole = ragged_pattern(70);
    const PatternShare share(whole);
    for (const int count : {1, 2, 5, 40}) {
        const std::vector<int> parts = random_numbers(7, 70, count);
        std::vector<Index> sent(count);
        std::vector<Index> received(count);
        std::vector<Index> load(count);
        std::vector<std::set<int>> neighbours(count);
        for (const auto& [ends, columns] : messages(whole, parts)) {
            sent[ends.first] += std::ssize(columns);
            received[ends.second] += std::ssize(columns);
            neighbours[ends.first].insert(ends.second);
            neighbours[ends.second].insert(ends.first);
        }
        for (Index row = 0; row < 70; ++row) load[parts[row]] += std::ssize(whole[row]);

        const PartitionQuality quality = partition_quality(world(), share.view(), share.mine(parts), count);
        EXPECT_EQ(quality.halo_values, std::reduce(sent.begin(), sent.end()));
        EXPECT_EQ(quality.most_values, std::max(std::ranges::max(sent), std::ranges::max(received)));
        EXPECT_EQ(quality.most_neighbours, std::ssize(std::ranges::max(neighbours, {}, std::ranges::size)));
        EXPECT_DOUBLE_EQ(quality.imbalance, static_cast<double>(std::ranges::max(load) * count) /
                                                static_cast<double>(std::reduce(load.begin(), load.end())));
    }
}

TEST(PartitionQuality, TrafficReachesRankZeroWithEachPairOnce) {
    const WholePattern whole = ragged_pattern(70);
    const PatternShare share(whole);
    const std::vector<int> parts = random_numbers(7, 70, 5);
    const auto expected = messages(whole, parts);
    const std::vector<Traffic> traffic = gather_traffic(world(), share.view(), share.mine(parts), 5);
    EXPECT_EQ(traffic.size(), world().rank() == 0 ? expected.size() : 0);
    for (const Traffic& flow : traffic) EXPECT_EQ(flow.values, std::ssize(expected.at({flow.from, flow.to})));
}

TEST(PartitionQuality, RefusesAMatrixWithMoreColumnsThanRows) {
    const PatternShare share({{0}, {1, 5}});
    EXPECT_THAT(
        [&] {
            partition_quality(world(), share.view(), share.mine({0, 1}), 2);
        },
        ThrowsMessage<InputError>(HasSubstr("row 1 has an entry in column 5")));
}

TEST(RowBlockParts, BalanceNonzerosRatherThanRows) {
    const PatternShare share({{0, 1, 2, 3}, {1, 2}, {2, 3}, {3}, {4}, {5}, {6}});
    EXPECT_EQ(row_block_parts(world(), share.view(), 3), share.mine({0, 1, 1, 2, 2, 2, 2}));
}

TEST(RowBlockParts, ShareOutTheRowsOfAZeroMatrix) {
    const PatternShare share{WholePattern(4)};
    const std::vector<int> parts = row_block_parts(world(), share.view(), 2);
    EXPECT_EQ(parts, share.mine({0, 0, 1, 1}));
    EXPECT_EQ(partition_quality(world(), share.view(), parts, 2).imbalance, 1);
}

}  // namespace
}  // namespace krylith::test
