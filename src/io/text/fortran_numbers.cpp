#include "io/text/fortran_numbers.hpp"

#include <algorithm>

#include "core/errors.hpp"
#include "io/text/shared_lines.hpp"

namespace krylith::io {
namespace {

constexpr int widest_line = 4096;
constexpr int deepest_group = 4;

class FormatParser {
public:
    explicit FormatParser(std::string_view line) : line_(line), text_(in_lower_case(line)) { std::erase(text_, ' '); }

    std::vector<FortranFormat> formats() {
        std::vector<FortranFormat> found;
        while (found.size() < 4 && take('(')) {
            column_ = scale_ = 0;
            group(found.emplace_back(), 1);
            require(!found.back().empty());
        }
        return found;
    }

private:
    void require(bool sound) const {
        if (!sound)
            throw BadLine(fmt::format("{} has a Fortran format that is unknown, or over {} columns wide",
                                      quoted(trimmed(line_)), widest_line));
    }
    bool take(char letter) {
        if (at_ == text_.size() || text_[at_] != letter) return false;
        ++at_;
        return true;
    }
    int number(int otherwise) {
        int value = otherwise;
        at_ = std::from_chars(text_.data() + at_, text_.data() + text_.size(), value).ptr - text_.data();
        require(value >= -widest_line && value <= widest_line);
        return value;
    }

    /// Up to its closing bracket.
    void group(FortranFormat& fields, int depth) {
        require(depth <= deepest_group);
        while (!take(')')) {
            require(++items_ <= 16 * widest_line);
            if (take(',')) continue;
            const int count = number(1);
            if (take('p')) {
                scale_ = count;
                continue;
            }
            require(count > 0);
            if (take('x')) {
                column_ += count;
                continue;
            }
            const std::size_t start = at_;
            for (int k = 0; k < count; ++k) {
                require(++items_ <= 16 * widest_line);
                at_ = start;
                take('(') ? group(fields, depth + 1) : field(fields);
            }
        }
    }

    void field(FortranFormat& fields) {
        const char letter = text_[at_];
        require(take('i') || take('e') || take('d') || take('f') || take('g'));
        if (letter == 'e' && !take('s')) take('n');
        const int width = number(0);
        const int decimals = take('.') ? number(0) : 0;
        if (take('e')) number(0);
        require(width >= 0 && decimals >= 0 && column_ + width <= widest_line);
        fields.push_back({std::size_t(column_), std::size_t(width), letter, letter == 'i' ? 0 : decimals,
                          letter == 'i' ? 0 : scale_});
        column_ += width;
    }

    std::string_view line_;
    std::string text_;
    std::size_t at_ = 0;
    int column_ = 0;
    int scale_ = 0;
    int items_ = 0;
};

bool has_exponent(std::string_view number) { return number.find_first_of("eEdDqQ+-", 1) != std::string_view::npos; }

/// As Fortran reads it: without a point the last digits are decimals, and without an exponent the scale factor counts.
double parse_field(std::string_view given, const FortranField& field) {
    std::string text(trimmed(given));
    const std::size_t mark = text.find_first_of("eEdDqQ+-", 1);
    if (mark != std::string::npos) {
        text.replace(mark, text[mark] == '+' || text[mark] == '-' ? 0 : 1, 1, 'e');
        if (text[mark + 1] == ' ') text[mark + 1] = '+';  // as old compilers wrote it
    }
    Words words(text);
    std::optional<double> value = words.real();
    if (!value || words.last().size() != text.size() || !std::isfinite(*value))
        throw BadLine(
            fmt::format("{} is not a finite number; does the line keep to the header's format?", quoted(given)));
    const int implied = text.find('.') == std::string::npos && *value != 0 ? field.decimals : 0;
    if (implied > 0 && field.letter != 'f') {
        throw BadLine(fmt::format(
            "{} has no decimal point, so Fortran would divide it by 10^{} and other programs would not; write one",
            quoted(trimmed(given)), implied));
    }
    const int shift = implied + (mark == std::string::npos ? field.scale : 0);
    if (shift != 0)
        value = mark == std::string::npos ? parse_unusual_real(fmt::format("{}e{}", text, -shift))
                                          : *value / std::pow(10.0, shift);
    if (!value || !std::isfinite(*value))
        throw BadLine(fmt::format("{} is not finite once it is scaled", quoted(given)));
    return *value;
}

/// Fields may touch, so their widths count. But many writers, SciPy among them, do not keep the widths that they state.
std::vector<std::string_view> split_fields(std::string_view line, const FortranFormat& format, std::size_t count) {
    constexpr std::size_t card_data = 72;  // a punched card's number may follow
    constexpr std::size_t card = 80;
    line = line.substr(0, line.find_last_not_of(" \t") + 1);
    const std::size_t width = format[0].width;
    std::vector<std::string_view> fields;
    for (Words words(line); !words.empty() && fields.size() <= count;) fields.push_back(words.word());
    const bool may_be_numbered = line.size() == card && format.back().first + format.back().width <= card_data;
    if (fields.size() == count && !may_be_numbered) return fields;
    const std::size_t end = format[count - 1].first + format[count - 1].width;
    const std::string_view data = may_be_numbered ? line.substr(0, card_data) : line;
    const bool narrower =
        width > 1 && format[0].letter != 'i' && data.size() == count * (width - 1) && end == count * width;
    if (data.size() <= format[count - 1].first && !narrower)
        throw BadLine(fmt::format("it should have {} numbers, but ends early", count));
    if (data.size() > end && !trimmed(data.substr(end)).empty())
        throw BadLine(fmt::format("it should have {} numbers, but {} follows them", count, quoted(data.substr(end))));
    fields.resize(count);
    for (std::size_t k = 0; k < count; ++k)
        fields[k] = narrower ? data.substr(k * (width - 1), width - 1) : data.substr(format[k].first, format[k].width);
    return fields;
}

}  // namespace

std::vector<FortranFormat> parse_fortran_formats(std::string_view line) { return FormatParser(line).formats(); }

FortranNumbers::FortranNumbers(const FortranArray& array) : array_(array), lines_(array.source) {
    lines_.seek(array.body_start);
}

void FortranNumbers::seek(Index first, Index /*count*/) { next_ = first * (array_.complex ? 2 : 1); }

ComplexDouble FortranNumbers::value() { return {next_field(), array_.complex ? next_field() : 0}; }

std::string FortranNumbers::place() const { return line_at(array_.source, line_start_) + ": a number"; }

double FortranNumbers::next_field() {
    const Index across = std::ssize(array_.format);
    const Index within = next_ % array_.record_fields();
    const Index line = array_.lines_before + next_++ / array_.record_fields() * array_.record_lines() + within / across;
    if (line >= lines_taken_) load_line(line, std::min(across, array_.record_fields() - within / across * across));
    return line_values_[within % across];
}

void FortranNumbers::load_line(Index line, std::size_t fields) {
    std::string_view text;
    while (lines_taken_ <= line) {
        line_start_ = lines_.position();
        if (!lines_.next(text))
            refuse("{} is cut short: it has fewer numbers than its header promises", array_.source.name);
        lines_taken_ += trimmed(text).empty() ? 0 : 1;
    }
    try {
        const std::vector<std::string_view> parts = split_fields(text, array_.format, fields);
        const char letter = array_.format[fields - 1].letter;
        if (lines_.unterminated() && (letter == 'e' || letter == 'd') && !has_exponent(trimmed(parts.back())))
            throw BadLine("the file ends within a number, so it is cut short");
        line_values_.resize(fields);
        for (std::size_t k = 0; k < fields; ++k) line_values_[k] = parse_field(parts[k], array_.format[k]);
    } catch (const BadLine& bad) {
        refuse("{}: {}", line_at(array_.source, line_start_), bad.what());
    }
}

}  // namespace krylith::io
