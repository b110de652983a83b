#include "io/text/table_layout.hpp"

#include <algorithm>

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

std::vector<Line> sample_lines(const Source& source, Layout& layout) {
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
        const bool names_index =
            !names.empty() &&
            (names[k].empty() ? one_unnamed
                              : is_among(names[k], {"index", "idx", "id", "row", "node", "dof", "unnamed: 0"}));
        if (is_name(row[k]) ? k == first || !names.empty() : names_index && k == first && !parse_number(row[k])) {
            roles[k] = Role::label;
        } else if (names_index && !std::exchange(has_index, true)) {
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
    const auto find = [&](std::initializer_list<std::string_view> choices) {
        return std::ranges::find_if(names, [&](std::string_view name) { return is_among(name, choices); }) -
               names.begin();
    };
    const Index re = find({"re", "real"});
    const Index im = find({"im", "imag", "imaginary"});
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
    const std::vector<Line> sample = sample_lines(source, layout);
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
            assign_roles(row, names, layout);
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
