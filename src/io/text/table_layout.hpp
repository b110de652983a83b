#pragma once

#include <optional>

#include "io/byte_stream.hpp"

namespace krylith::io::table {

enum class Role : char {
    value,
    real_part,  ///< of the one complex column of a table whose header says so
    imaginary_part,
    index,  ///< counts the rows
    label,
    padding,
};

/// What the first lines say of a table.
struct Layout {
    char separator = ' ';
    bool separator_is_certain = false;  ///< by a line "sep=,", or by a header with several names
    bool has_header = false;
    bool first_column_may_count = false;  ///< it has no name that speaks for or against an index
    bool first_column_differs = false;    ///< its first cells are three or more different counting numbers
    bool first_row_counts = false;        ///< 0, 1, 2 and so on, as pandas names its columns
    std::vector<Role> roles;
    std::string first_row;
    Index body_start = 0;  ///< in bytes
    Index second_row_start = 0;
    std::string remarks;  ///< the first comments
};

/// Not collective. Refuses a text that has no row of numbers among its first lines.
Layout find_layout(const Source& source, std::optional<char> separator = {});

}  // namespace krylith::io::table
