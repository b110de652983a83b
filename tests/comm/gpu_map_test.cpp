#include "comm/gpu_map.hpp"

#include <gmock/gmock.h>

#include <krylith/error.hpp>
#include <random>
#include <set>

#include "support/environment.hpp"

namespace krylith::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

/// "a01" is a rank on host a that sees that host's GPUs 0 and 1.
std::vector<RankSite> sites(const std::vector<std::string>& ranks) {
    std::vector<RankSite> all;
    for (const std::string& rank : ranks) {
        all.push_back({rank[0], std::string("node-") + rank[0], {}});
        for (const char gpu : rank.substr(1)) all.back().gpus.push_back({rank[0], gpu});
    }
    return all;
}

TEST(GpuMap, RanksThatSeeAllGpusTakeTheOneAtTheirPlaceOnTheNode) {
    const GpuMap map = map_gpus(sites({"a0123", "a0123", "a0123", "b01", "b01"}));
    EXPECT_THAT(map.ordinals, ElementsAre(0, 1, 2, 0, 1));
    EXPECT_EQ(map.shortage + map.warning, "");
}

TEST(GpuMap, RanksKeepTheGpusThatTheirProgramHasChosen) {
    const auto ordinals = [](const std::vector<GpuWish>& wishes, bool share_gpu = false) {
        return map_gpus(sites({"a0123", "a0123"}), wishes, share_gpu).ordinals;
    };
    EXPECT_THAT(ordinals({{3, true}, {1, true}}), ElementsAre(3, 1));
    EXPECT_THAT(ordinals({{0, false}, {0, true}}), ElementsAre(1, 0));
    EXPECT_THAT(ordinals({{2, false}, {3, false}}), ElementsAre(2, 3));  // the second half of a job
    EXPECT_THAT(ordinals({{3, false}, {3, false}}), ElementsAre(3, 0));
    EXPECT_THAT(ordinals({{2, true}, {2, true}}, true), ElementsAre(2, 2));
    EXPECT_THAT(ordinals({{2, true}, {2, true}}), ElementsAre(0, 1));
}

TEST(GpuMap, HostsMayBeInterleaved) {
    EXPECT_THAT(map_gpus(sites({"a01", "b01", "a01", "b01"})).ordinals, ElementsAre(0, 0, 1, 1));
}

TEST(GpuMap, TheSameGpusMayBeShownInAnotherOrder) {
    const GpuMap map = map_gpus(sites({"a01", "a10"}));
    EXPECT_THAT(map.ordinals, ElementsAre(0, 0));
    EXPECT_EQ(map.shortage + map.warning, "");
}

TEST(GpuMap, OneGpuShownToEachRankWorksWithAWarningThatNamesTheFlag) {
    const GpuMap map = map_gpus(sites({"a0", "b0", "b1"}));
    EXPECT_THAT(map.ordinals, ElementsAre(0, 0, 0));
    EXPECT_EQ(map.shortage, "");
    EXPECT_THAT(map.warning, AllOf(HasSubstr("node-b"), HasSubstr("NVLink"), HasSubstr("--gpu-bind=none")));
}

TEST(GpuMap, ARankMakesWayForOneThatHasNoOtherGpu) {
    const GpuMap map = map_gpus(sites({"a01", "a12", "a0"}));
    EXPECT_THAT(map.ordinals, ElementsAre(1, 1, 0));
    EXPECT_EQ(map.shortage, "");
}

TEST(GpuMap, MoreRanksThanGpusIsRefusedWithBothWaysOut) {
    const GpuMap map = map_gpus(sites({"a01", "a01", "a01", "a01"}));
    EXPECT_THAT([&] { check_sharing(map, false); },
                ThrowsMessage<InputError>(AllOf(HasSubstr("4 ranks on node-a have 2 GPUs"), HasSubstr("--share-gpu"),
                                                HasSubstr("--device cpu"))));
    EXPECT_NO_THROW(check_sharing(map, true));
    EXPECT_THAT(map.ordinals, ElementsAre(0, 1, 0, 1));
}

TEST(GpuMap, CountsTheRanksOnEachGpu) {
    const std::vector<RankSite> all = sites({"a0", "b0", "a0", "a1", "a0"});
    const GpuMap map = map_gpus(all);
    std::vector<int> counts(all.size());
    for (int rank = 0; rank < std::ssize(all); ++rank) counts[rank] = ranks_on_gpu_of(rank, all, map);
    EXPECT_THAT(counts, ElementsAre(3, 1, 3, 1, 3));
}

TEST(GpuMap, SharingIsRefusedAcrossNodes) {
    EXPECT_THAT(
        [] {
            check_sharing(map_gpus(sites({"a0", "b0", "b0"})), true);
        },
        ThrowsMessage<InputError>(HasSubstr("one node")));
}

TEST(GpuMap, RanksShareOnlyIfNoAssignmentAvoidsIt) {
    std::mt19937 random(7);
    for (int trial = 0; trial < 300; ++trial) {
        std::vector<std::string> ranks(4, "a");
        for (std::string& rank : ranks) {
            const auto mask = 1 + random() % 15;
            for (int gpu = 0; gpu < 4; ++gpu) rank += (mask >> gpu & 1) != 0 ? std::to_string(gpu) : "";
        }
        bool possible = false;
        std::string order = "0123";
        do {
            bool fits = true;
            for (int rank = 0; rank < 4; ++rank) fits &= ranks[rank].find(order[rank]) != std::string::npos;
            possible |= fits;
        } while (std::next_permutation(order.begin(), order.end()));

        const GpuMap map = map_gpus(sites(ranks));
        std::set<char> taken;
        for (int rank = 0; rank < 4; ++rank) taken.insert(ranks[rank].at(1 + map.ordinals[rank]));
        EXPECT_EQ(taken.size() == 4, possible);
        EXPECT_EQ(map.shortage.empty(), possible);
    }
}

TEST(GpuMap, EveryRankLearnsWhatTheOthersSee) {
    const auto shown = [](int rank) { return std::vector(1 + rank % 3, GpuIdentity{static_cast<char>(rank + 1)}); };
    const std::vector<RankSite> all = gather_sites(world(), shown(world().rank()));
    ASSERT_EQ(std::ssize(all), world().size());
    for (int rank = 0; rank < world().size(); ++rank) EXPECT_EQ(all[rank].gpus, shown(rank));
}

}  // namespace
}  // namespace krylith::test
