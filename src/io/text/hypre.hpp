#pragma once

#include "io/reader.hpp"

/// hypre's IJ files, one for each rank that wrote them: NAME.00000, NAME.00001 and so on. The first line of each gives
/// its range of rows, and for a matrix that of its own columns. Each further line is an entry with its indices.
namespace krylith::io::hypre {

/// A vector's file could also be a table of two columns, so it must count its rows, or have a part's `name`.
bool recognises(std::string_view start, const std::string& name);

/// The parts that go with a part's name, a NAME or a pattern. Empty if there is no first part in this format.
std::vector<std::string> parts_named(const std::string& name);

/// Collective. The one object of all `parts`, which the user calls `name`.
Objects contents(const Communicator& ranks, const std::vector<Source>& parts, const std::string& name);

}  // namespace krylith::io::hypre
