#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "comm/communicator.hpp"
#include "core/stopwatch.hpp"

namespace krylith::app {

enum ExitStatus : int { done = 0, not_converged = 1, bad_input = 2, machine_failed = 3 };

/// An option of a subcommand.
struct Flag {
    std::string name;        ///< "report", or "output,o" with a short form
    std::string value_name;  ///< "FILE"; empty for a switch
    std::string help;
};

/// What the user typed, merged with the file of `--config` if the subcommand has that flag.
class Arguments {
public:
    explicit Arguments(std::map<std::string, std::string> values) : values_(std::move(values)) {}

    [[nodiscard]] bool has(const std::string& name) const { return values_.contains(name); }
    /// An operand, or a flag that must be given.
    [[nodiscard]] const std::string& text(const std::string& name) const;
    [[nodiscard]] std::optional<std::string> optional_text(const std::string& name) const;
    /// A whole number from `least` to `most`; `fallback` if it was not given and there is one.
    [[nodiscard]] Index integer(const std::string& name, Index least, Index most,
                                std::optional<Index> fallback = {}) const;

private:
    std::map<std::string, std::string> values_;
};

/// What a subcommand runs with.
struct Job {
    const Communicator& ranks;
    const Stopwatch& since_start;
    Arguments arguments;
};

struct Command {
    std::string name;
    std::string summary;                ///< one line
    std::vector<std::string> operands;  ///< as the usage line shows them; "[NAME]" may be left out
    std::vector<Flag> flags;
    std::string examples;
    std::function<ExitStatus(const Job&)> run;  ///< collective
};

/// Collective. Reads the words after the subcommand's name; gives nothing if they ask for help.
std::optional<Arguments> parse(const Command& command, const std::vector<std::string>& words,
                               const Communicator& ranks);
std::string help(const Command& command);

}  // namespace krylith::app
