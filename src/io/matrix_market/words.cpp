#include "io/matrix_market/words.hpp"

#include <cstdlib>
#include <string>

namespace krylith::io::matrix_market {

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

}  // namespace krylith::io::matrix_market
