#include "io/text/cells.hpp"

#include <algorithm>
#include <array>

#include "core/errors.hpp"
#include "io/text/shared_lines.hpp"

namespace krylith::io {
namespace {

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
bool is_sign(char letter) { return letter == '+' || letter == '-'; }

/// Adds to what `number` says of its spelling.
std::optional<double> parse_part(std::string_view text, Number& number) {
    if (text.empty()) return {};
    const std::size_t first = is_sign(text[0]) ? 1 : 0;
    const std::size_t mark = std::find_if_not(text.begin() + first, text.end(), is_digit) - text.begin();
    number.integer = mark == text.size();
    const bool comma = !number.integer && text[mark] == ',';
    if (comma || (!number.integer && text[mark] == '.')) {
        const std::string_view fraction = text.substr(mark + 1);
        const bool only_digits = std::ranges::all_of(fraction, is_digit);
        number.mark = comma ? Number::comma : Number::point;
        number.may_be_grouped =
            mark > first && mark <= first + 3 && text[first] != '0' && fraction.size() == 3 && only_digits;
        if (comma && (mark == first || fraction.empty() || !is_digit(fraction[0]))) return {};
        number.may_be_two = comma && !text.starts_with("-0,") &&
                            (fraction.size() == 1 || !is_digit(fraction[1]) || (only_digits && fraction[0] != '0'));
    }
    if (comma) return parse_unusual_real(std::string(text).replace(mark, 1, 1, '.'));
    double value = 0;
    const auto [stop, fault] = std::from_chars(text.data(), text.data() + text.size(), value);
    return fault == std::errc() && stop == text.data() + text.size() ? value : parse_unusual_real(text);
}

std::optional<Number> parse_complex(std::string_view real_part, std::string_view imaginary_part, bool negative) {
    Number number;
    const std::optional<double> re = parse_part(trimmed(real_part), number);
    const std::optional<double> im = parse_part(trimmed(imaginary_part), number);
    if (!re || !im) return {};
    return Number{{*re, negative ? -*im : *im}, true, false, number.mark};
}

}  // namespace

bool holds_no_cells(std::string_view line) {
    line = trimmed(line);
    if (line.empty() || line[0] == '%') return true;
    if (line[0] != '#') return false;
    const std::string_view word = line.substr(0, line.find_first_of(",; \t"));
    const bool capitals =
        word.size() > 2 && word.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ/0!?", 1) == std::string_view::npos;
    return !(capitals && (word == "#N/A" || word == "#NV" || word.ends_with('!') || word.ends_with('?')));
}

std::size_t split_cells(std::string_view line, char separator, std::vector<std::string_view>& cells) {
    const auto is_blank = [&](std::size_t at) { return line[at] == ' ' || (line[at] == '\t' && separator != '\t'); };
    const auto ends_cell = [&](std::size_t at) {
        if (separator != ' ') return line[at] == separator;
        // Julia and MATLAB put blanks around the sign of an imaginary part.
        const auto is_lone_sign = [&](std::size_t k) {
            return k > 0 && k + 1 < line.size() && is_sign(line[k]) && is_blank(k - 1) && is_blank(k + 1);
        };
        return is_blank(at) && !is_lone_sign(at - 1) && !is_lone_sign(at + 1);
    };
    if (line.find('"') == std::string_view::npos) line = line.substr(0, line.find(" # "));
    cells.clear();
    for (std::size_t at = 0; at <= line.size(); ++at) {
        while (at < line.size() && is_blank(at)) ++at;
        if (at == line.size() && separator == ' ') break;
        const std::size_t first = at;
        bool in_quotes = false;
        for (bool in_brackets = false; at < line.size() && (in_quotes || in_brackets || !ends_cell(at)); ++at) {
            if (line[at] == '"' && line[first] == '"') in_quotes = !in_quotes;
            if (line[first] == '(') in_brackets = (in_brackets || at == first) && line[at] != ')';
        }
        const std::string_view cell = trimmed(line.substr(first, at - first));
        cells.push_back(
            cell.size() > 1 && cell[0] == '"' && cell.back() == '"' ? trimmed(cell.substr(1, cell.size() - 2)) : cell);
    }
    const std::size_t count = cells.size();
    while (!cells.empty() && cells.back().empty()) cells.pop_back();
    return count;
}

bool is_name(std::string_view cell) {
    constexpr std::array<std::string_view, 12> missing{"nan",  "na",   "n/a",     "n.a.", "inf",  "infinity",
                                                       "null", "none", "missing", "nat",  "true", "false"};
    const std::string text = in_lower_case(cell.substr(std::min(cell.find_first_not_of("([<_`"), cell.size())));
    if (text.empty()) return cell.starts_with('`');
    const auto letter = static_cast<unsigned char>(text[0]);
    // In UTF-8, signs and wide digits start with the bytes that are left out.
    const bool foreign = letter >= 0xC0 && letter != 0xC2 && letter != 0xE2 && letter != 0xEF;
    if (!foreign && (letter < 'a' || letter > 'z')) return false;
    if (std::ranges::count(missing, std::string_view(text).substr(0, text.find_first_of(">+-")))) return false;
    const std::optional<Number> last = parse_number(std::string_view(text).substr(text.rfind(' ') + 1));
    return !last || last->integer;
}

std::optional<Number> parse_number(std::string_view cell) {
    const bool bracketed = cell.starts_with('(') && cell.ends_with(')');
    if (bracketed) cell = trimmed(cell.substr(1, cell.size() - 2));
    if (cell.empty()) return {};
    const std::size_t unit = cell.ends_with("im") ? 2 : cell.back() == 'i' || cell.back() == 'j' ? 1 : 0;
    if (unit > 0) {
        cell.remove_suffix(unit);
        for (std::size_t sign = 1; sign < cell.size(); ++sign) {
            if (is_sign(cell[sign]) && std::string_view("eEdD").find(cell[sign - 1]) == std::string_view::npos)
                return parse_complex(cell.substr(0, sign), cell.substr(sign + 1), cell[sign] == '-');
        }
        return parse_complex("0", cell, false);
    }
    if (bracketed) {  // without a comma, it may be an accountant's negative number
        const std::size_t comma = cell.find(',');
        if (comma == std::string_view::npos || comma != cell.rfind(',')) return {};
        return parse_complex(cell.substr(0, comma), cell.substr(comma + 1), false);
    }
    Number number;
    const std::optional<double> value = parse_part(cell, number);
    if (!value) return {};
    number.value = *value;
    return number;
}

Number take_number(std::string_view cell, std::size_t column) {
    const std::optional<Number> number = parse_number(cell);
    if (number && is_finite(number->value)) return *number;
    if (cell.empty()) throw BadLine(fmt::format("column {} is empty; write 0 if that is meant", column + 1));
    const bool grouped = std::ranges::count(cell, ',') + std::ranges::count(cell, '.') > 1 &&
                         cell.find_first_not_of("+-.,0123456789") == std::string_view::npos;
    throw BadLine(fmt::format("column {} is {}, which is not {}{}", column + 1, quoted(cell),
                              number ? "finite" : "a number", grouped ? "; save it without thousands separators" : ""));
}

}  // namespace krylith::io
