#pragma once

#include <functional>
#include <stdexcept>

#include "io/line_reader.hpp"
#include "io/row_shares.hpp"
#include "io/text/words.hpp"

/// A text whose lines the ranks share out by their bytes. Lines are counted only to name a bad one.
namespace krylith::io {

/// What is wrong with a line, thrown by a parser that does not know its number.
struct BadLine : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// The next word, or a BadLine that calls it `what`.
Index take_index(Words& words, const char* what, Index least, Index most);
double take_real(Words& words, const char* what);

inline ComplexDouble take_value(Words& words, bool complex) {
    return {take_real(words, "value"), complex ? take_real(words, "imaginary part") : 0};
}

/// In bytes. A compressed text is read to its end for that, and refused if it unpacks to too much.
Index text_size(const Source& source);

/// "FILE, line N", for the line that starts at `byte`.
std::string line_at(const Source& source, Index byte);

/// Takes a line, and the byte at which it starts.
using LineParser = std::function<void(std::string_view, Index)>;

/// A row of a table may be a whole vector.
inline constexpr std::size_t longest_row = 1U << 26U;

/// Parses the lines that start within `bytes`.
void for_lines(const Source& source, RowShare bytes, const LineParser& parse);
/// Collective. Each rank parses its share of those.
void for_shared_lines(const Communicator& ranks, const Source& source, RowShare bytes, const LineParser& parse);

}  // namespace krylith::io
