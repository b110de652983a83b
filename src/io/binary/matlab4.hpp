#pragma once

#include "io/reader.hpp"

/// MATLAB's -v4: for each variable a header of five integers, its name, and a dense array by columns.
namespace krylith::io::matlab4 {

/// The format has no signature, so this asks whether the first header makes sense.
bool recognises(std::string_view start);

/// Not collective.
Objects contents(const Source& source);

}  // namespace krylith::io::matlab4
