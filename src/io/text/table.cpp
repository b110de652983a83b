#include "io/text/table.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "io/text/cells.hpp"
#include "io/text/shared_lines.hpp"
#include "io/text/table_layout.hpp"

namespace krylith::io::table {
namespace {

constexpr Index nowhere = std::numeric_limits<Index>::max();

/// What a table's cells show of it.
enum Finding {
    complex_number,
    point,
    comma,
    ungrouped,       ///< a number that has a mark, or four digits, but cannot have a thousands separator
    decimal_comma,   ///< a number that cannot be two
    later_integer,   ///< after the first row
    later_fraction,  ///< likewise
    other_fraction,  ///< beside the counted column
    miscount,        ///< in that column
    no_position,     ///< the first two numbers are no row and column
    outside,         ///< they are beyond those of the first line
    separators_alone,
    findings
};

/// One reading of a table.
struct Table {
    Source source;
    Layout layout;
    Index bytes = 0;
    Index rows = 0;
    std::array<Index, findings> first{};  ///< the byte at which the first line with a finding starts

    [[nodiscard]] bool has(Finding finding) const { return first[finding] != nowhere; }
    [[nodiscard]] Index columns() const { return std::max<Index>(std::ranges::count(layout.roles, Role::value), 1); }
    [[nodiscard]] std::string place(Finding finding) const { return line_at(source, first[finding]); }

    /// Collective. Calls `take(row, column, number, byte)` for this rank's numbers, with rows counted from its first,
    /// and `pass(byte)` for a row of separators. Gives the count of its rows.
    Index parse(const Communicator& ranks, const std::function<void(Index, std::size_t, const Number&, Index)>& take,
                const std::function<void(Index)>& pass) const {
        Index row = 0;
        std::vector<std::string_view> cells;
        for_shared_lines(ranks, source, {layout.body_start, bytes}, [&](std::string_view line, Index byte) {
            if (holds_no_cells(line)) return;
            const std::size_t count = split_cells(line, layout.separator, cells);
            if (cells.empty() && count > 1) return pass(byte);
            if (count >= layout.roles.size() && cells.size() < layout.roles.size()) cells.resize(layout.roles.size());
            if (cells.size() != layout.roles.size()) {
                throw BadLine(fmt::format("{} has {} column(s), but the first row, {}, has {}", quoted(trimmed(line)),
                                          cells.size(), quoted(trimmed(layout.first_row)), layout.roles.size()));
            }
            for (std::size_t k = 0; k < cells.size(); ++k) {
                const Role role = layout.roles[k];
                if (role != Role::label && role != Role::padding) {
                    if (layout.separator == ';' && cells[k].starts_with('(') &&
                        cells[k].find_first_of("ij.") == std::string_view::npos)
                        throw BadLine(fmt::format(
                            "column {} is {}, which could be complex or negative; write a minus sign, or 1+2i", k + 1,
                            quoted(cells[k])));
                    take(row, k, take_number(cells[k], k), byte);
                } else if (role == Role::padding ? !cells[k].empty() : parse_number(cells[k]).has_value()) {
                    throw BadLine(fmt::format("column {} is {}, but the first row, {}, has no number there", k + 1,
                                              quoted(cells[k]), io::quoted(layout.first_row)));
                } else if (const std::string label = in_lower_case(cells[k]);
                           label == "total" || label == "sum" || label == "all") {
                    throw BadLine(fmt::format("the row {} is no part of a matrix; remove it", quoted(cells[k])));
                }
            }
            ++row;
        });
        return row;
    }

    /// The rows, columns and entries that the first line gives, if it could be that of a list of sparse entries.
    [[nodiscard]] std::vector<double> stated_sizes() const {
        std::vector<std::string_view> cells;
        split_cells(layout.first_row, layout.separator, cells);
        std::vector<double> sizes;
        for (const std::string_view cell : cells) {
            const std::optional<Number> number = parse_number(cell);
            if (cells.size() != 3 || !number || !number->integer) return {};
            sizes.push_back(number->value.re);
        }
        return sizes;
    }

    /// Collective. Counts the rows, and fills `first`.
    void survey(const Communicator& ranks) {
        first.fill(nowhere);
        const std::size_t index = std::ranges::find(layout.roles, Role::index) - layout.roles.begin();
        const std::size_t counted = index < layout.roles.size() ? index : 0;
        std::optional<std::pair<double, Index>> start;  // of this rank's count, and its line
        Index last_row = 0;
        const std::vector<double> sizes = stated_sizes();
        const auto take = [&](Index row, std::size_t column, const Number& number, Index byte) {
            const auto note = [&](Finding finding, bool found) {
                first[finding] = found ? std::min(first[finding], byte) : first[finding];
            };
            last_row = byte;
            if (column < 2) {
                note(no_position, !number.integer || number.value.re < 0);
                note(outside, !sizes.empty() && number.value.re > sizes[column]);
            }
            if (column == counted) {
                if (!start) start = {number.value.re, byte};
                note(miscount, number.value.re != start->first + static_cast<double>(row) ||
                                   (column != index && !number.integer));
                if (column == index) return;
            }
            note(complex_number, number.complex || layout.roles[column] == Role::imaginary_part);
            note(point, number.mark == Number::point);
            note(comma, number.mark == Number::comma);
            note(ungrouped,
                 !number.may_be_grouped && (number.mark != Number::none || std::abs(number.value.re) >= 1000));
            note(decimal_comma, !number.may_be_two);
            note(number.integer ? later_integer : later_fraction, byte > layout.body_start);
            note(other_fraction, column != counted && !number.integer);
        };
        const Index mine =
            parse(ranks, take, [&](Index byte) { first[separators_alone] = std::min(first[separators_alone], byte); });
        rows = ranks.sum(mine);
        const auto before = static_cast<double>(ranks.sum_before(mine));
        const double base = ranks.min(start && before == 0 ? start->first : INFINITY);
        if (start && (start->first != base + before || (counted != index && base != 0 && base != 1)))
            first[miscount] = start->second;
        for (Index& byte : first) byte = ranks.min(byte);
        if (first[separators_alone] > ranks.max(last_row)) first[separators_alone] = nowhere;
    }

    void require_clear() const {
        if (has(separators_alone))
            refuse("{}: all cells of the row are empty; remove it, or write 0 if that is meant",
                   place(separators_alone));
        if (const std::vector<double> sizes = stated_sizes(); !sizes.empty() && rows > 1 &&
                                                              sizes[2] == static_cast<double>(rows - 1) &&
                                                              !has(no_position) && !has(outside)) {
            refuse(
                "{}: {} could be the sizes of a sparse matrix whose entries follow; begin the file with "
                "'%%MatrixMarket matrix coordinate real general' or, for a table, write the first number as {:.1f}",
                line_at(source, layout.body_start), io::quoted(trimmed(layout.first_row)), sizes[0]);
        }
        if (layout.roles.size() == 3 && columns() == 3 && rows > 3 && !has(no_position) && has(other_fraction)) {
            refuse(
                "{}: two counting numbers and a real one could be the entries of a sparse matrix; save that as Matrix "
                "Market or, for a table, write the first number with a decimal point",
                line_at(source, layout.body_start));
        }
        if (has(miscount) && std::ranges::count(layout.roles, Role::index) > 0) {
            refuse(
                "{}: by the header one column is an index, but here it does not count on by one; sort the rows, or "
                "save them without it",
                place(miscount));
        }
        if (has(point) && has(comma))
            refuse(
                "{} has a decimal point, and {} a comma in a number; use one decimal mark, and no thousands separators",
                place(point), place(comma));
        // Semicolons go with decimal commas, and all other separators with points.
        const Finding unusual = layout.separator == ';' ? point : comma;
        if (has(unusual) && !has(ungrouped)) {
            refuse(
                "{0}: a number such as 1{1}234 could have three decimals or a thousands separator; save the table "
                "without "
                "thousands separators, and with commas between its columns and decimal points",
                place(unusual), unusual == point ? '.' : ',');
        }
    }

    [[nodiscard]] StoredMatrix object(Reader reader = {}) const {
        reader.remarks = layout.remarks;
        reader.read = [table = *this](const Communicator& ranks, Entries& entries) {
            Index column = 0;
            Index last_row = 0;
            const auto take = [&](Index row, std::size_t cell, const Number& number, Index /*byte*/) {
                const Role role = table.layout.roles[cell];
                if (std::exchange(last_row, row) != row) column = 0;
                if (role == Role::index) return;
                if (number.value != 0)
                    entries.add(row, column,
                                role == Role::imaginary_part ? ComplexDouble{0, 1} * number.value : number.value);
                column += role == Role::value ? 1 : 0;
            };
            const Index before = ranks.sum_before(table.parse(ranks, take, [](Index /*byte*/) {}));
            entries.place([&](Index& row, Index& /*column*/) { row += before; });
        };
        StoredMatrix matrix = streamed_object(source, "", false, has(complex_number), rows, columns(), rows * columns(),
                                              std::move(reader));
        matrix.dimensions = matrix.columns == 1 ? 1 : 2;
        return matrix;
    }
};

/// Collective.
Table laid_out(const Communicator& ranks, const Source& source, Index bytes, std::optional<char> separator = {}) {
    Table table{source, {}, bytes};
    ranks.agree([&] { table.layout = find_layout(source, separator); });
    return table;
}

/// Collective. The table as one column with decimal commas, if it can be that.
std::optional<Table> with_decimal_commas(const Communicator& ranks, const Table& table) {
    if (table.layout.separator != ',' || table.layout.separator_is_certain || table.layout.roles.size() > 2) return {};
    try {
        Table single = laid_out(ranks, table.source, table.bytes, ' ');
        if (single.layout.roles.size() != 1 || single.layout.body_start > table.layout.body_start) return {};
        single.survey(ranks);
        if (!single.has(point) && !single.has(complex_number)) return single;
    } catch (const InputError&) {  // so its commas part columns
    }
    return {};
}

/// Without a header, an index or pandas' numbers for the columns look like values.
StoredMatrix with_its_doubts(const Table& table) {
    const Layout& layout = table.layout;
    Table other = table;
    const std::string place = line_at(table.source, layout.body_start);
    const bool counts = !table.has(miscount) && table.rows > 1;
    const bool as_pandas_counts = counts && table.rows > 2 && layout.first_row.starts_with("0,");
    // An index in another order must not be dropped just because the rest is square.
    const bool differs = layout.first_column_differs && table.columns() != table.rows + 1;
    if (layout.first_column_may_count && (as_pandas_counts || ((counts || differs) && table.has(other_fraction)))) {
        other.layout.roles[0] = Role::index;
        return table.object(
            {.other = other.object(),
             .doubt = place +
                      ": the first column has counting numbers, so it could be an index or values; remove it or "
                      "head it 'index', or else write its numbers as 1.0"});
    }
    other.layout.body_start = layout.second_row_start;
    other.rows -= 1;
    const std::string sizes = table.columns() == 1
                                  ? std::to_string(other.rows)
                                  : fmt::format("{}{}{}", other.rows, layout.separator, table.columns());
    if (other.rows > 1 && !table.has(later_integer) && trimmed(layout.first_row) == sizes) {
        return table.object(
            {.other = other.object(),
             .doubt = fmt::format("{}: {} could be values, or the size of the table; remove it, or else "
                                  "write it with a decimal point",
                                  place, io::quoted(sizes))});
    }
    if (!layout.first_row_counts || table.rows == 1) return table.object();
    const std::string doubt = fmt::format(
        "{}: {} could be values, or the header that pandas writes; save with header=False, and write a first 0 as 0.0",
        place, io::quoted(layout.first_row));
    const bool by_pandas = !table.has(later_integer);  // which gives every real number a point or an exponent
    if (table.columns() == 1) {
        if (by_pandas) return table.object({.other = other.object(), .doubt = doubt});
        return table.object({.doubt = table.has(later_fraction) ? "" : doubt});
    }
    if (by_pandas && table.rows != table.columns()) return other.object({.other = table.object()});
    return layout.separator == ' ' ? table.object() : table.object({.other = other.object(), .doubt = doubt});
}

}  // namespace

Objects contents(const Communicator& ranks, const Source& source) {
    Index bytes = 0;
    ranks.agree([&] { bytes = text_size(source); });
    Table table = laid_out(ranks, source, bytes);
    const std::optional<Table> single = with_decimal_commas(ranks, table);
    const bool is_single =
        single && (single->has(decimal_comma) || single->layout.has_header || table.layout.roles.size() == 1);
    is_single ? void(table = *single) : table.survey(ranks);
    Objects objects;
    ranks.agree([&] {
        table.require_clear();
        if (!single || is_single) return objects.push_back(with_its_doubts(table));
        objects = {table.object(
            {.other = single->object(),
             .doubt = fmt::format("{}: {} could be two columns, or one number with a decimal comma; add a first line "
                                  "'sep=,' for two columns, or 'sep=;' for one",
                                  line_at(source, table.layout.body_start), io::quoted(table.layout.first_row))})};
    });
    return objects;
}

}  // namespace krylith::io::table
