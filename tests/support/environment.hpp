#pragma once

#include "comm/context.hpp"

namespace krylith::test {

/// All ranks of the test run. Every test runs on every rank, so use EXPECT_*, not ASSERT_*, before a collective.
const Communicator& world();

/// The device that `--device=cpu` or `--device=gpu` names, with its collectives. Ranks may share a GPU.
const Context& context();

}  // namespace krylith::test
