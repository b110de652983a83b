#pragma once

#include "comm/context.hpp"

namespace krylith::test {

/// All ranks of the test run. Every test runs on every rank, so use EXPECT_*, not ASSERT_*, before a collective.
const Communicator& world();

/// The device that `--device=cpu` or `--device=gpu` names, with its collectives. Ranks may share a GPU.
const Context& context();

/// Ranks that share a GPU take milliseconds for each message, so they leave out long solves and long lists of cases.
inline bool messages_are_slow() { return world().size() > 1 && context().device().queue() != nullptr; }

}  // namespace krylith::test
