#pragma once

#include "io/matrix_market/header.hpp"
#include "io/reader.hpp"
#include "io/text/words.hpp"

namespace krylith::io::matrix_market {

/// Its entries come in the file's order, followed by those that a symmetry implies. A rank reads only its part of a
/// plain file. It unpacks a compressed one up to the end of its part.
StoredMatrix object_of(const Header& header);

/// Takes a whole line, or throws a BadLine. An array's entry gets its row and column later.
void parse_entry(Words& words, const Header& header, Entries& entries);

}  // namespace krylith::io::matrix_market
