#include "io/text/table_layout.hpp"

#include <algorithm>
#include <set>
#include <span>

#include "core/errors.hpp"
#include "io/text/cells.hpp"
#include "io/text/shared_lines.hpp"

namespace krylith::io::table {
namespace {

using Cells = std::vector<std::string_view>;

struct Line {
    std::string text;
    Index first;  ///< in bytes
    Index end;
};

/// `comment` becomes the last one above them, without its sign.
std::vector<Line> sample_lines(const Source& source, Layout& layout, std::string& comment) {
    constexpr std::size_t most_lines = 200;
    constexpr Index enough_bytes = 1 << 20;
    constexpr Index longest_preamble = 1 << 24;
    std::vector<Line> sample;
    LineReader lines(source, longest_row);
    Index first = lines.position();
    for (std::string_view line;
         sample.size() < most_lines && (sample.size() < 2 || first < enough_bytes) && lines.next(line);
         first = lines.position()) {
        if (holds_no_cells(line)) {
            if (sample.empty() && first > longest_preamble)
                refuse("{} has no numbers in its first {} MiB", source.name, longest_preamble >> 20);
            if (const std::string_view text = trimmed(line); sample.empty() && !text.empty()) comment = text.substr(1);
            if (lines.position() < 1024) layout.remarks.append(line).push_back('\n');
        } else if (sample.empty() && line.size() == 5 && line.starts_with("sep=")) {
            layout.separator = line[4];
            layout.separator_is_certain = true;
        } else {
            sample.push_back({std::string(line), first, lines.position()});
        }
    }
    return sample;
}

/// One from the middle of those that have digits, so neither a title nor a total.
std::string_view typical_row(const std::vector<Line>& sample) {
    std::vector<std::string_view> rows;
    for (const Line& line : sample) {
        if (line.text.find_first_of("0123456789") != std::string::npos) rows.emplace_back(line.text);
    }
    return rows.empty() ? "" : rows[rows.size() / 2];
}

/// The first that parts the row into cells of which none is two numbers with a blank between them.
char separator_of(std::string_view row) {
    Cells cells;
    for (const char separator : {';', '\t', ','}) {
        if (split_cells(row, separator, cells) < 2) continue;
        const auto holds_more = [&](std::string_view cell) {
            if (separator == '\t' && cell.ends_with(',')) return true;
            const std::size_t blank = cell.find_first_of(" \t");
            return blank != std::string_view::npos && parse_number(cell.substr(0, blank)) && !parse_number(cell);
        };
        if (separator == ';' || std::ranges::none_of(cells, holds_more)) return separator;
    }
    return ' ';
}

bool counts_from(int start, const Cells& cells, std::size_t first) {
    for (std::size_t k = first; k < cells.size(); ++k) {
        if (cells[k] != std::to_string(start + k - first)) return false;
    }
    return first < cells.size();
}

/// A title or a header. Where in doubt, a line is taken for data, so that it is refused and not dropped.
bool is_above_data(const Cells& cells, const Cells& typical) {
    if (std::ranges::all_of(cells, [](std::string_view cell) { return cell.empty() || is_name(cell); })) return true;
    if (typical.empty()) return false;
    if (cells.size() + 1 == typical.size() && counts_from(0, cells, 0) &&
        (typical[0] == "0" || typical.size() > 2 || is_name(typical[0]) ||
         typical.back().find('.') != std::string_view::npos))
        return typical[0].find(',') == std::string_view::npos;
    if (cells[0].empty()) return !typical[0].empty() && (counts_from(0, cells, 1) || counts_from(1, cells, 1));
    if (!is_name(cells[0]) || is_name(typical[0])) return false;
    if (cells.size() == typical.size()) return counts_from(0, cells, 1);
    const std::optional<Number> last = parse_number(cells.back());
    return !last || last->integer;
}

bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
    return std::ranges::count(names, std::string_view(in_lower_case(name))) > 0;
}

bool names_an_index(std::string_view name) {
    return is_among(name, {"index", "idx", "id", "i", "row", "node", "node id", "node_id", "dof", "unnamed: 0"});
}

/// The place of the first name that has one of the words in it, as b_real and Re(b) do.
Index place_of_word(const Cells& names, std::initializer_list<std::string_view> words) {
    const auto has_word = [&](std::string_view name) {
        for (std::size_t first = 0, end = 0; first < name.size(); first = end + 1) {
            end = std::min(name.find_first_of("_ .()", first), name.size());
            if (is_among(name.substr(first, end - first), words)) return true;
        }
        return false;
    };
    return std::ranges::find_if(names, has_word) - names.begin();
}

/// np.savetxt writes its header as a comment. That counts only if it names an index or an imaginary part.
Cells names_in_comment(std::string_view comment, char separator, std::size_t columns) {
    Cells names;
    for (const char parting : {separator, ' '}) {
        split_cells(trimmed(comment), parting, names);
        if (names.size() != columns || columns < 2) continue;
        if (names_an_index(names[0]) || place_of_word(names, {"im", "imag", "imaginary"}) < std::ssize(names))
            return names;
    }
    return {};
}

/// Notes whether the first column could be an index in any order, and refuses labels that are the header's names in
/// another order.
void judge_first_column(std::span<const Line> body, const Cells& names, Layout& layout) {
    std::set<std::string_view> seen;
    Cells row;
    layout.first_column_differs = body.size() > 2;
    for (std::size_t k = 0; k < body.size(); ++k) {
        split_cells(body[k].text, layout.separator, row);
        if (row.empty()) continue;
        layout.first_column_differs &=
            row[0].find_first_not_of("0123456789") == std::string_view::npos && seen.insert(row[0]).second;
        const auto named = static_cast<std::size_t>(std::ranges::find(names, row[0]) - names.begin());
        if (layout.roles[0] == Role::label && named > 0 && named < names.size() && named != k + 1)
            throw BadLine(
                "the rows' labels are the header's names in another order; put the rows in that of the columns");
    }
}

/// Columns such as V2, V1 or z, y, x could be meant in the order of their places or in that of their names.
void require_in_order(const Cells& names, const std::vector<Role>& roles) {
    const auto stem_of = [](std::string_view name) { return name.substr(0, name.find_last_not_of("0123456789") + 1); };
    Cells columns;
    for (std::size_t k = 0; k < names.size(); ++k) {
        if (roles[k] == Role::value && !names[k].empty()) columns.push_back(names[k]);
    }
    bool number_falls = false;
    bool letters_fall = columns.size() > 1;
    for (std::size_t k = 1; k < columns.size(); ++k) {
        const std::string_view left = columns[k - 1];
        const std::string_view right = columns[k];
        number_falls |= stem_of(left) == stem_of(right) && right != stem_of(right) &&
                        std::pair(right.size(), right) < std::pair(left.size(), left);
        letters_fall &=
            left.substr(0, left.size() - 1) == right.substr(0, right.size() - 1) && right.back() + 1 == left.back();
    }
    if (number_falls || letters_fall)
        throw BadLine(
            "the header's names are in another order than their columns; put the columns in order, or remove the "
            "header");
}

/// `names` is empty, or has one for each cell of the first `row`.
void assign_roles(const Cells& row, const Cells& names, Layout& layout) {
    std::vector<Role>& roles = layout.roles;
    roles.assign(row.size(), Role::value);
    std::size_t first = 0;
    for (; row[first].empty() && (names.empty() || names[first].empty()); ++first) roles[first] = Role::padding;
    const bool one_unnamed = !names.empty() && std::count(names.begin() + Index(first), names.end(), "") == 1;
    bool has_index = false;
    for (std::size_t k = first; k < row.size() && row.size() > first + 1; ++k) {
        const bool names_index = !names.empty() && (names[k].empty() ? one_unnamed : names_an_index(names[k]));
        if (has_index && !is_name(row[k]) && (names_index || is_among(names[k], {"col", "column", "j"})))
            throw BadLine("the header names two indices, so this is a list of entries; save it as Matrix Market");
        if (is_name(row[k]) ? k == first || !names.empty() : names_index && k == first && !parse_number(row[k])) {
            roles[k] = Role::label;
        } else if (names_index) {
            has_index = true;
            roles[k] = Role::index;
        }
    }
    if (std::ranges::count(roles, Role::value) == 0)
        throw BadLine("the table has an index and labels, but no column of values");
    layout.first_column_may_count =
        !has_index && row.size() > 1 && roles[0] == Role::value &&
        (names.empty() || names[0].empty() || names[0].find_last_of("0123456789") != names[0].size() - 1);
    layout.first_row_counts = names.empty() && counts_from(0, row, 0);
    if (names.empty()) return;
    require_in_order(names, roles);
    const Index re = place_of_word(names, {"re", "real"});
    const Index im = place_of_word(names, {"im", "imag", "imaginary"});
    if (std::max(re, im) == std::ssize(names) || std::ranges::count(roles, Role::value) != 2 ||
        roles[re] != Role::value || roles[im] != Role::value)
        return;
    roles[re] = Role::real_part;
    roles[im] = Role::imaginary_part;
    layout.first_column_may_count = false;
}

}  // namespace

Layout find_layout(const Source& source, std::optional<char> separator) {
    Layout layout;
    std::string comment;
    const std::vector<Line> sample = sample_lines(source, layout, comment);
    const std::string_view typical_line = typical_row(sample);
    if (!layout.separator_is_certain) layout.separator = separator ? *separator : separator_of(typical_line);
    Cells typical;
    split_cells(typical_line, layout.separator, typical);

    Cells names;
    std::size_t name_count = 0;
    Cells row;
    for (const Line& line : sample) {
        const std::size_t count = split_cells(line.text, layout.separator, row);
        // pandas writes a missing value in a single column as "".
        if (row.empty() && count == 1)
            refuse("{}: the cell is empty; write 0 if that is meant", line_at(source, line.first));
        if (row.empty()) continue;
        if (is_above_data(row, typical)) {
            names = row;
            name_count = count;
            continue;
        }
        layout.has_header = !names.empty();
        layout.separator_is_certain |= name_count > 1;
        layout.first_row = line.text.substr(0, 100);
        layout.body_start = line.first;
        layout.second_row_start = line.end;
        try {
            if (names.size() > row.size() && layout.separator != ' ')
                throw BadLine(
                    fmt::format("the header names {} columns, but this row has {}", names.size(), row.size()));
            // R leaves out the name of its row names.
            const bool row_names =
                name_count + 1 == row.size() && (line.text[0] == '"' || row[0] == "0" || row[0] == "1");
            if (row_names && layout.has_header) names.insert(names.begin(), "");
            names.resize(layout.has_header && names.size() <= row.size() && (row_names || name_count >= row.size())
                             ? row.size()
                             : 0);
            if (!layout.has_header) names = names_in_comment(comment, layout.separator, row.size());
            assign_roles(row, names, layout);
            judge_first_column({&line, sample.data() + sample.size()}, names, layout);
        } catch (const BadLine& bad) {
            refuse("{}: {}", line_at(source, line.first), bad.what());
        }
        return layout;
    }
    refuse("{} is in no format that Krylith reads, such as HDF5, Matrix Market or a table of numbers: {}", source.name,
           sample.empty()
               ? "it has only blank lines and comments"
               : fmt::format("it starts with {}, and no row of numbers follows", io::quoted(sample[0].text)));
}

}  // namespace krylith::io::table
