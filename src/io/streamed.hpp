#pragma once

#include "io/reader.hpp"

/// The table of the formats that are read from start to end, and the archives that hold several such files.
namespace krylith::io::streamed {

/// Collective. A member of an archive that cannot be read is listed with its fault.
Objects contents(const Communicator& ranks, const std::string& file, Hints hints);

/// Such as "a NumPy file", or null for a file that is not known to hold data.
const char* kind_of(const std::string& file);

}  // namespace krylith::io::streamed
