#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "core/scalar.hpp"

/// The cells of a table, as programs and spreadsheets write them.
namespace krylith::io {

/// Blank lines and comments. A spreadsheet's error, such as #DIV/0!, is no comment.
bool holds_no_cells(std::string_view line);

/// Without their quotes and blanks, and without the empty ones at the end, which the result still counts. A `separator`
/// of ' ' stands for any run of blanks. Brackets keep a complex number together.
std::size_t split_cells(std::string_view line, char separator, std::vector<std::string_view>& cells);

/// Whether a cell could name a row or a column. The words for a missing value could not.
bool is_name(std::string_view cell);

struct Number {
    enum Mark { none, point, comma };

    ComplexDouble value;
    bool complex = false;
    bool integer = false;  ///< by its spelling, so not 1.0 or 1e3
    Mark mark = none;
    bool may_be_grouped = false;  ///< its mark could set off thousands, as in 12,345
    bool may_be_two = false;      ///< its comma could part two numbers, as in 12,5 but not 12,05
};

/// A real number with a decimal point or comma, or a complex one: 1+2j, (1+2j), 1 + 2im, 2i or (1,2).
std::optional<Number> parse_number(std::string_view cell);

/// A finite one, or a BadLine.
Number take_number(std::string_view cell, std::size_t column);

}  // namespace krylith::io
