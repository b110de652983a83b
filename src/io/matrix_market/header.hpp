#pragma once

#include <string>

#include "io/byte_stream.hpp"
#include "io/stored_matrix.hpp"

namespace krylith::io::matrix_market {

/// The banner and the size line (Boisvert, Pozo and Remington, 1996).
struct Header {
    Source source;
    StoredMatrix matrix;
    Symmetry symmetry = Symmetry::general;
    bool pattern = false;   ///< entries have no value, and stand for ones
    Index entry_lines = 0;  ///< how many the header promises
    Index lines = 0;        ///< up to and including the size line
    Index body_start = 0;   ///< in bytes of text
    Index file_bytes = 0;
    bool compressed = false;  ///< or otherwise readable only from its start
    Index base = 1;           ///< the first row and column
    std::string amgx;         ///< what follows %%AMGX or %%NVAMG, in lower case
    std::string remarks;      ///< the first comments
};

/// Whether a text has a banner, or starts as if it had.
bool recognises(std::string_view start);

/// Refuses a compressed file whose first `text_bytes` hold only `entries` entries. A megabyte of it can stand for a
/// gigabyte of blanks or comments.
void require_entries_in(const Header& header, Index text_bytes, Index entries);

/// Refuses a header that promises more entries than a file of this size can hold.
Header read_header(const Source& source);

}  // namespace krylith::io::matrix_market
