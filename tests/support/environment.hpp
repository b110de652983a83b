#pragma once

#include "comm/communicator.hpp"

namespace krylith::test {

/// All ranks of the test run. Every test runs on every rank, so use EXPECT_*, not ASSERT_*, before a collective.
const Communicator& world();

}  // namespace krylith::test
