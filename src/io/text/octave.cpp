#include "io/text/octave.hpp"

#include <algorithm>

#include "io/text/cells.hpp"
#include "io/text/shared_lines.hpp"

namespace krylith::io::octave {
namespace {

struct Variable {
    /// A line holds a row, an entry with its indices, a diagonal entry, the next entry down the columns, or a whole
    /// range.
    enum Form { by_rows, sparse, diagonal, by_columns, range };

    Source source;
    std::string name;
    std::string type{};
    Form form = by_rows;
    Index rows = 1;
    Index columns = 1;
    Index nonzeros = 0;
    Index members = 0;  ///< of a struct
    Index lines = 0;    ///< with values
    RowShare bytes{};
    double start = 0;  ///< of a range
    double step = 0;

    [[nodiscard]] bool says(const char* word) const { return type.find(word) != std::string::npos; }
    [[nodiscard]] bool holds_numbers() const {
        return rows >= 0 && !says("struct") && !says("permutation") && !says("null") &&
               (says("matrix") || says("scalar") || says("range") || type == "bool");
    }

    void take_comment(std::string_view key, std::string_view value) {
        Words words(value);
        const auto count = [&] { return take_index(words, "size", 0, Index{1} << 48); };
        if (key == "type") {
            type = value;
            form = says("sparse") ? sparse : says("diagonal") ? diagonal : says("range") ? range : by_rows;
        } else if (key == "ndims") {
            form = by_columns;
            lines = -1;  // the next has the sizes
        } else if (key == "rows" || key == "columns" || key == "nnz" || key == "length") {
            (key == "rows" ? rows : key == "columns" ? columns : key == "nnz" ? nonzeros : members) = count();
        }
    }

    void take_line(std::string_view line, RowShare its_bytes) {
        if (++lines == 1) bytes.first = its_bytes.first;
        bytes.end = its_bytes.end;
        if (lines == 0) {
            const std::vector<Index> sizes = integers_in(line);
            rows = sizes.size() == 2 && sizes[1] >= 0 ? sizes[0] : -1;
            columns = sizes.size() == 2 ? sizes[1] : 0;
            bytes.first = bytes.end;
        } else if (form == range) {
            Words words(line);
            start = take_real(words, "base");
            const double limit = take_real(words, "limit");
            step = take_real(words, "increment");
            const double steps = step == 0 ? -1 : std::floor((limit - start) / step * (1 + 1e-15));
            if (!(steps < 0x1p24)) throw BadLine("the range has over 2^24 values");
            columns = steps < 0 ? 0 : static_cast<Index>(steps) + 1;
        }
    }

    [[nodiscard]] double promised_lines() const {
        const double values = static_cast<double>(rows) * static_cast<double>(columns);
        if (form == by_columns || (values == 0 && form != range)) return values;
        return static_cast<double>(form == sparse ? nonzeros : form == diagonal ? std::min(rows, columns) : rows);
    }

    void read(const Communicator& ranks, Entries& entries) const {
        if (form == range) {
            const RowShare mine = even_share(ranks, columns);
            return ranks.agree([&] {
                entries.reserve(mine.end - mine.first);
                for (Index k = mine.first; k < mine.end; ++k) entries.add(0, k, start + static_cast<double>(k) * step);
            });
        }
        Index count = 0;
        std::vector<std::string_view> cells;
        const Index width = form == sparse ? 3 : form == by_rows ? columns : 1;
        for_shared_lines(ranks, source, bytes, [&](std::string_view line, Index /*byte*/) {
            if (trimmed(line).empty() || line[0] == '#') return;
            split_cells(line, ' ', cells);
            if (std::ssize(cells) != width)
                throw BadLine(fmt::format("it has {} numbers, but {} needs {}", cells.size(), name, width));
            const auto value = [&](std::size_t k) {
                const Number number = take_number(cells[k], k);
                if (number.complex && !says("complex"))
                    throw BadLine(fmt::format("{} is complex, but {} is not", quoted(cells[k]), name));
                return number.value;
            };
            if (Words words(line); form == sparse) {
                const Index row = take_index(words, "row", 1, rows);
                entries.add(row - 1, take_index(words, "column", 1, columns) - 1, value(2));
            } else {
                for (Index k = 0; k < width; ++k) entries.add(count, k, value(k));
            }
            ++count;
        });
        const Index before = ranks.sum_before(count);
        if (form == sparse) return;
        entries.place([&](Index& row, Index& column) {
            row += before;
            if (form == by_rows) return;
            column = form == diagonal ? row : row / rows;
            row %= rows;
        });
    }

    [[nodiscard]] StoredMatrix object() const {
        if (static_cast<double>(lines) != promised_lines() ||
            (form == by_rows && lines > 0 && columns > bytes.end - bytes.first))
            refuse("{}:/{} is {} x {} and needs {} lines, but has {}; it is damaged or cut short", source.name, name,
                   rows, columns, promised_lines(), lines);
        const bool is_sparse = form == sparse || form == diagonal;
        const auto read_all = [variable = *this](const Communicator& ranks, Entries& entries) {
            variable.read(ranks, entries);
        };
        return streamed_object(source, "/" + name, is_sparse, says("complex"), rows, columns,
                               is_sparse ? lines : rows * columns, {read_all});
    }
};

}  // namespace

bool recognises(std::string_view start) {
    const std::vector<std::string_view> lines = first_lines(start, 8);
    const auto opens_variable = [](std::string_view line, std::string_view next) {
        return line.starts_with("# name: ") && next.starts_with("# type: ");
    };
    return std::ranges::adjacent_find(lines, opens_variable) != lines.end();
}

Objects contents(const Source& source) {
    constexpr std::size_t most_variables = 1U << 16U;
    Objects objects;
    std::optional<Variable> variable;
    double nested = 0;  // variables to come that are members of a cell or a struct
    const auto conclude = [&] {
        if (!variable) return;
        const bool on_top = nested == 0;
        nested += (on_top ? 0 : -1) +
                  (variable->type == "cell"
                       ? std::max(0.0, static_cast<double>(variable->rows) * static_cast<double>(variable->columns))
                   : variable->says("struct") || variable->type == "class" ? static_cast<double>(variable->members)
                                                                           : 0);
        if (on_top && variable->holds_numbers()) objects.push_back(variable->object());
        if (objects.size() > most_variables)
            refuse("{} has more than {} variables; save the system alone", source.name, most_variables);
    };
    for_lines(source, {0, text_size(source)}, [&](std::string_view line, Index byte) {
        const std::size_t colon = line.starts_with("# ") ? line.find(':') : std::string_view::npos;
        if (line.starts_with("# name: ")) {
            conclude();
            variable = Variable{source, std::string(trimmed(line.substr(colon + 1)))};
        } else if (variable && colon != std::string_view::npos && variable->lines <= 0) {
            variable->take_comment(line.substr(2, colon - 2), trimmed(line.substr(colon + 1)));
        } else if (variable && !trimmed(line).empty() && line[0] != '#') {
            variable->take_line(line, {byte, byte + std::ssize(line)});
        }
    });
    conclude();
    return objects;
}

}  // namespace krylith::io::octave
