#pragma once

#include "io/reader.hpp"

/// Harwell-Boeing (Duff, Grimes and Lewis, 1989) and Rutherford-Boeing: a header, and then a matrix by columns or by
/// elements, in Fortran's formats. Right-hand sides /b, guesses /x0 and solutions /x may follow, or have a file of
/// their own.
namespace krylith::io::harwell_boeing {

bool recognises(std::string_view start);

/// Not collective.
Objects contents(const Source& source);

}  // namespace krylith::io::harwell_boeing
