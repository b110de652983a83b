#include "io/text/words.hpp"

#include <algorithm>
#include <cstdlib>

namespace krylith::io {

std::optional<double> parse_unusual_real(std::string_view word) {
    std::string text(word);
    const std::size_t exponent = text.find_first_of("eEdD+-", 1);
    if (exponent != std::string::npos) {
        const bool bare_sign = text[exponent] == '+' || text[exponent] == '-';
        // Fortran drops the letter only from an exponent of three digits.
        if (bare_sign && (text.size() - exponent != 4 || text.find('.') == std::string::npos)) return std::nullopt;
        text.replace(exponent, bare_sign ? 0 : 1, 1, 'e');
    }
    if (text.empty() || text.find_first_of("xX") != std::string::npos) return std::nullopt;
    char* stop = nullptr;
    const double value = std::strtod(text.c_str(), &stop);
    return stop == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

std::string in_lower_case(std::string_view text) {
    std::string lower(text);
    for (char& letter : lower) letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
    return lower;
}

std::string_view trimmed(std::string_view text) {
    const auto is_blank = [](char letter) { return letter == ' ' || letter == '\t' || letter == '\x1a'; };
    while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
    while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
    return text;
}

std::vector<std::string_view> first_lines(std::string_view text, std::size_t count) {
    std::vector<std::string_view> lines;
    while (!text.empty() && lines.size() < count) {
        text.remove_prefix(lines.emplace_back(text.substr(0, text.find_first_of("\r\n"))).size());
        text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(text.size(), 1));
    }
    return lines;
}

std::vector<Index> integers_in(std::string_view line) {
    std::vector<Index> integers;
    for (Words words(line); !words.empty();) {
        const std::optional<Index> integer = words.whole();
        if (!integer || words.last().size() > 15 || words.last().find_first_of(".eEdD") != std::string_view::npos)
            return {};
        integers.push_back(*integer);
    }
    return integers;
}

}  // namespace krylith::io
