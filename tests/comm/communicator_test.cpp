#include "comm/communicator.hpp"

#include <gmock/gmock.h>

#include "core/errors.hpp"
#include "support/environment.hpp"

namespace krylith::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Communicator, AnErrorOnTheLastRankReachesEveryRank) {
    const auto work = [] {
        if (world().rank() == world().size() - 1) refuse("row {} is bad", 7);
    };
    EXPECT_THAT([&] { world().agree(work); }, ThrowsMessage<InputError>(HasSubstr("row 7 is bad")));
}

TEST(Communicator, AnAgreedMachineErrorSaysThatEveryRankHasIt) {
    try {
        world().agree([] {
            if (world().rank() == 0) throw std::bad_alloc();
        });
        ADD_FAILURE() << "nothing was thrown";
    } catch (const MachineError& error) {
        EXPECT_TRUE(error.on_every_rank());
        EXPECT_THAT(error.what(), HasSubstr("memory"));
    }
}

TEST(Communicator, ExchangeDeliversRunsInRankOrder) {
    std::vector<Index> counts;
    std::vector<int> items;
    for (int peer = 0; peer < world().size(); ++peer) {
        counts.push_back(peer);
        items.insert(items.end(), peer, world().rank());
    }
    const auto received = world().exchange(items.data(), counts, world().incoming_counts(counts));
    std::vector<int> expected;
    for (int peer = 0; peer < world().size(); ++peer) expected.insert(expected.end(), world().rank(), peer);
    EXPECT_THAT(received, testing::ElementsAreArray(expected));
}

}  // namespace
}  // namespace krylith::test
