#pragma once

#include "io/reader.hpp"

/// A dense matrix or a vector as text or CSV, with a row on each line.
namespace krylith::io::table {

/// Collective. A table states no sizes, so the ranks read it once to learn them, each its share.
Objects contents(const Communicator& ranks, const Source& source);

}  // namespace krylith::io::table
