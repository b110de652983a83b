#pragma once

#include "io/reader.hpp"

/// What Octave's `save` writes by default: for each variable some comments with its name, type and sizes, then its
/// values.
namespace krylith::io::octave {

bool recognises(std::string_view start);

/// Not collective. Text, cells, structs and arrays of over two dimensions are passed over.
Objects contents(const Source& source);

}  // namespace krylith::io::octave
