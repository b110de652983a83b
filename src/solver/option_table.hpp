#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace krylith {

/// The one declaration of an option. The command line, config files and the library follow from it.
struct OptionSpec {
    struct Range {
        double least;
        double most;
        bool whole;
    };

    std::string_view name;
    std::string_view fallback;
    /// After "auto", they follow the order of the enumeration that they are read into.
    std::vector<std::string_view> words;
    std::optional<Range> numbers;
    std::string_view help;

    [[nodiscard]] bool is_switch() const { return fallback == "false"; }
    /// What it takes, for help texts and messages.
    [[nodiscard]] std::string accepted() const;
};

std::span<const OptionSpec> option_table();
/// Refuses an unknown name.
const OptionSpec& find_option(std::string_view name);

/// Nothing unless the whole text is a number.
std::optional<double> parse_number(std::string_view text);

}  // namespace krylith
