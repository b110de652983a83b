#include "partition/placement.hpp"

#include <gmock/gmock.h>

#include "partition/patterns.hpp"

namespace krylith::test {
namespace {

std::vector<int> in_order(std::size_t count) {
    std::vector<int> numbers(count);
    std::iota(numbers.begin(), numbers.end(), 0);
    return numbers;
}

Index between_nodes(const std::vector<Traffic>& traffic, const std::vector<int>& nodes,
                    const std::vector<int>& rank_of_part) {
    EXPECT_TRUE(std::ranges::is_permutation(rank_of_part, in_order(nodes.size())));
    Index values = 0;
    for (const Traffic& flow : traffic) {
        if (nodes[rank_of_part[flow.from]] != nodes[rank_of_part[flow.to]]) values += flow.values;
    }
    return values;
}

TEST(Placement, PutsHeavyPairsOnOneNode) {
    const std::vector<Traffic> traffic{{0, 3, 100}, {2, 1, 90}, {0, 1, 5}, {3, 2, 2}};
    const std::vector<int> nodes{0, 0, 1, 1};
    EXPECT_EQ(between_nodes(traffic, nodes, place_parts(traffic, nodes)), 7);
}

TEST(Placement, FitsGroupsToNodesOfDifferentSizesWithAnyLabels) {
    const std::vector<Traffic> traffic{{0, 4, 50}, {1, 2, 40}, {2, 3, 40}, {3, 1, 40}, {4, 1, 1}};
    const std::vector<int> nodes{7, 20, 7, 20, 7};
    EXPECT_EQ(between_nodes(traffic, nodes, place_parts(traffic, nodes)), 1);
}

TEST(Placement, RecoversShuffledCliques) {
    const std::vector<int> number = random_order(32);
    std::vector<Traffic> traffic;
    std::vector<int> nodes;
    for (int i = 0; i < 32; ++i) {
        nodes.push_back(i / 4);
        for (int j = i / 4 * 4; j < i; ++j) traffic.push_back({number[i], number[j], 10});
        traffic.push_back({number[i], number[(i + 4) % 32], 1});
    }
    EXPECT_EQ(between_nodes(traffic, nodes, place_parts(traffic, nodes)), 32);
}

TEST(Placement, IsNeverWorseThanTheOrderGiven) {
    for (int trial = 0; trial < 50; ++trial) {
        const std::vector<int> nodes = random_numbers(trial, 12, 4);
        const std::vector<int> ends = random_numbers(trial + 100, 60, 12);
        std::vector<Traffic> traffic;
        for (int i = 0; i < 60; i += 2) traffic.push_back({ends[i], ends[i + 1], 1 + i % 7});
        EXPECT_LE(between_nodes(traffic, nodes, place_parts(traffic, nodes)),
                  between_nodes(traffic, nodes, in_order(12)));
    }
}

TEST(Placement, LeavesPartsAloneWhenNothingIsGained) {
    EXPECT_EQ(place_parts({}, std::vector{0, 1, 0, 1}), in_order(4));
}

}  // namespace
}  // namespace krylith::test
