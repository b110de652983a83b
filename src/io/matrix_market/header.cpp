#include "io/matrix_market/header.hpp"

#include <algorithm>
#include <initializer_list>

#include "core/errors.hpp"
#include "io/descriptor.hpp"
#include "io/limits.hpp"
#include "io/line_reader.hpp"
#include "io/text/words.hpp"

namespace krylith::io::matrix_market {
namespace {

/// The position of the next word among `choices`.
int choose(Words& words, std::initializer_list<std::string_view> choices, const std::string& place) {
    const std::string_view word = words.word();
    const auto* found = std::find(choices.begin(), choices.end(), word);
    if (found != choices.end()) return static_cast<int>(found - choices.begin());
    std::string list;
    for (const std::string_view choice : choices) list.append(list.empty() ? "" : ", ").append(choice);
    refuse("{}: the banner has {} where one of these belongs: {}", place, word.empty() ? "nothing" : quoted(word),
           list);
}

std::string without_percent_signs(std::string_view line) {
    return in_lower_case(line.substr(std::min(line.find_first_not_of("% \t"), line.size())));
}

void keep_comment(std::string_view line, Header& header) {
    constexpr std::size_t most_bytes = 1024;
    if (header.remarks.size() + line.size() < most_bytes) header.remarks.append(line).push_back('\n');
    if (!trimmed(line).starts_with("%%")) return;
    const std::string text = without_percent_signs(line);
    if (const std::string_view word = Words(text).word();
        (word == "amgx" || word == "nvamg") && header.amgx.size() < most_bytes)
        header.amgx += text.substr(word.size()) + " ";
}

/// False if the line is no banner.
bool parse_banner(std::string_view line, const std::string& place, Header& header) {
    const std::string text = without_percent_signs(line);
    Words words(text);
    if (words.word() != "matrixmarket") return false;
    header.matrix.dimensions = 2 - choose(words, {"matrix", "vector"}, place);
    header.matrix.sparse = choose(words, {"coordinate", "array"}, place) == 0;
    const int field = choose(words, {"complex", "pattern", "real", "double", "integer", "unsigned-integer"}, place);
    header.matrix.complex = field == 0;
    header.pattern = field == 1;
    header.symmetry = Symmetry(choose(words, {"general", "symmetric", "skew-symmetric", "hermitian"}, place));
    if (header.pattern && !header.matrix.sparse) refuse("{}: an array cannot be a pattern; it must hold values", place);
    return true;
}

void parse_sizes(std::string_view line, const std::string& place, Header& header) {
    StoredMatrix& matrix = header.matrix;
    Words words(line);
    const Index rows = words.whole().value_or(-1);
    const Index columns = matrix.dimensions == 2 ? words.whole().value_or(-1) : 1;
    const Index entries = matrix.sparse ? words.whole().value_or(-1) : 0;
    if (std::min({rows, columns, entries}) < 0 || !words.empty()) {
        refuse("{}: expected the sizes 'rows{}{}', but found {}", place, matrix.dimensions == 2 ? " columns" : "",
               matrix.sparse ? " entries" : "", quoted(line));
    }
    if (header.symmetry != Symmetry::general && rows != columns) {
        refuse("{}: a matrix with a symmetry must be square, but this one is {} x {}", place, rows, columns);
    }
    if (!matrix.sparse && static_cast<double>(rows) * static_cast<double>(columns) > 0x1p61) {
        refuse("{}: no file can hold the {} x {} entries of this array", place, rows, columns);
    }
    matrix.rows = rows;
    matrix.columns = columns;
    header.entry_lines = matrix.entries = matrix.sparse ? entries : rows * columns;
    if (!matrix.sparse && header.symmetry != Symmetry::general) {
        header.entry_lines = rows * (rows + (header.symmetry == Symmetry::skew_symmetric ? -1 : 1)) / 2;
    }
}

void check_promise(const Header& header, const std::string& place) {
    const Source& source = header.source;
    Index text_bytes = header.file_bytes * (header.compressed ? best_deflate_ratio : 1);
    if (source.member >= 0) text_bytes = source.bytes >= 0 ? source.bytes : most_unpacked_bytes(header.file_bytes);
    if (header.entry_lines > text_bytes / 2) {  // a digit and a line end
        refuse("{} promises {} entries, more than a file of {} bytes can hold", place, header.entry_lines,
               header.file_bytes);
    }
}

}  // namespace

bool recognises(std::string_view start) {
    const auto has_banner = [](std::string_view line) {
        return without_percent_signs(line.substr(0, 80)).starts_with("matrixmarket");
    };
    return start.starts_with("%%M") || std::ranges::any_of(first_lines(start, 1000), has_banner);
}

void require_entries_in(const Header& header, Index text_bytes, Index entries) {
    constexpr Index free_bytes = 1 << 24;
    constexpr Index bytes_for_each_entry = 256;
    if (!header.compressed || text_bytes <= free_bytes + bytes_for_each_entry * entries) return;
    refuse(
        "{} inflates to {} bytes of text with only {} entries, but the limit is {} MiB and {} bytes for each entry; "
        "remove its blank lines and comments, or unpack it",
        header.source.name, text_bytes, entries, free_bytes >> 20, bytes_for_each_entry);
}

Header read_header(const Source& source) {
    const std::string& file = source.name;
    Header header;
    header.source = source;
    header.file_bytes = Descriptor::for_reading(source.file).size();
    LineReader lines(source);
    header.compressed = !lines.is_plain();

    bool has_banner = false;
    std::string first_line;
    for (std::string_view line; lines.next(line);) {
        require_entries_in(header, lines.position(), 0);
        if (++header.lines == 1) first_line = quoted(line);
        if (Words(line).empty()) keep_comment(line, header);
        const bool may_be_banner = !has_banner && line.find_first_not_of("% \t") != std::string_view::npos;
        if (!may_be_banner && Words(line).empty()) continue;
        const std::string place = fmt::format("{}, line {}", file, header.lines);
        if (!has_banner && parse_banner(line, place, header)) {
            has_banner = true;
        } else if (!Words(line).empty()) {
            if (!has_banner) break;
            parse_sizes(line, place, header);
            check_promise(header, place);
            header.body_start = lines.position();
            return header;
        }
    }
    if (has_banner) refuse("{} ends before the line that gives the matrix's sizes", file);
    refuse("{} starts with {}, not with a Matrix Market banner such as '%%MatrixMarket matrix coordinate real general'",
           file, first_line);
}

}  // namespace krylith::io::matrix_market
