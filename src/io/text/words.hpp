#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/types.hpp"

namespace krylith::io {

/// A leading plus, Fortran's exponents (1.5D-03, 1.5-300), and values beyond the range of double.
std::optional<double> parse_unusual_real(std::string_view word);

std::string in_lower_case(std::string_view text);
/// Without the blanks at both ends.
std::string_view trimmed(std::string_view text);
/// The first lines of a text, as many as it has up to `count`.
std::vector<std::string_view> first_lines(std::string_view text, std::size_t count);
/// The words of a line, or nothing unless all are written as integers.
std::vector<Index> integers_in(std::string_view line);

/// Takes the words of a line one by one. They are separated by blanks; a '%' starts a comment.
class Words {
public:
    explicit Words(std::string_view line) : next_(line.data()), end_(line.data() + line.size()) { skip_blanks(); }

    [[nodiscard]] bool empty() const { return next_ == end_ || *next_ == '%'; }
    /// The word that was taken last.
    [[nodiscard]] std::string_view last() const { return last_; }

    std::string_view word() {
        const char* stop = next_;
        while (!ends_word(stop)) ++stop;
        advance_to(stop);
        return last_;
    }

    [[nodiscard]] Index count() const {
        Index words = 0;
        for (Words rest = *this; !rest.empty(); rest.word()) ++words;
        return words;
    }

    std::optional<double> real() {
        if (Index number = 0; take_short(number)) return static_cast<double>(number);
        double value = 0;
        return take(value) ? value : parse_unusual_real(word());
    }

    /// Also a real number with a whole value, as numpy.savetxt and MATLAB's save -ascii write indices.
    std::optional<Index> whole() {
        Index value = 0;
        if (take_short(value) || take(value)) return value;
        const std::optional<double> number = real();
        if (!number || !(*number > -0x1p53 && *number < 0x1p53)) return std::nullopt;
        value = static_cast<Index>(*number);
        return static_cast<double>(value) == *number ? std::optional(value) : std::nullopt;
    }

private:
    static bool is_blank(char letter) { return letter == ' ' || letter == '\t' || letter == '\f' || letter == '\x1a'; }
    [[nodiscard]] bool ends_word(const char* place) const { return place == end_ || is_blank(*place) || *place == '%'; }

    void skip_blanks() {
        while (next_ != end_ && is_blank(*next_)) ++next_;
    }
    void advance_to(const char* stop) {
        last_ = {next_, stop};
        next_ = stop;
        skip_blanks();
    }
    /// A whole number of up to 15 digits, which cannot overflow and is exact as a double. Most words are such.
    bool take_short(Index& value) {
        const bool negative = next_ != end_ && *next_ == '-';
        const char* first = next_ + (negative ? 1 : 0);
        const char* limit = end_ - first > 15 ? first + 15 : end_;
        const char* stop = first;
        Index size = 0;
        for (; stop != limit && *stop >= '0' && *stop <= '9'; ++stop) size = 10 * size + (*stop - '0');
        if (stop == first || !ends_word(stop)) return false;
        value = negative ? -size : size;
        advance_to(stop);
        return true;
    }
    template <class Number>
    bool take(Number& value) {
        const auto [stop, fault] = std::from_chars(next_, end_, value);
        if (fault != std::errc() || !ends_word(stop)) return false;
        advance_to(stop);
        return true;
    }

    const char* next_;
    const char* end_;
    std::string_view last_;
};

}  // namespace krylith::io
