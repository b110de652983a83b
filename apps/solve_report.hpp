#pragma once

// A solve's Report in the three forms that users get.

#include <krylith/report.hpp>
#include <map>
#include <nlohmann/json_fwd.hpp>

namespace krylith::app {

/// The times that the command adds to the library's.
struct CommandSeconds {
    double read = 0;
    double write = 0;
    double total = 0;
};

/// The keys that the reports of `eigs` and `basis` have too: where it ran, its times and its messages.
nlohmann::ordered_json run_to_json(const Report& report, const Report::Seconds& phases, const CommandSeconds& seconds);
nlohmann::ordered_json to_json(const Report& report, const CommandSeconds& seconds);
std::string summary(const Report& report, const CommandSeconds& seconds);
/// Two parts of it that `eigs` has too: the choice, the attempts and the notes; and the last line.
std::string remarks(const Report& report);
std::string result_line(const Report& report);
/// A file for --config. `files` are the options that only the command has, most of which name one.
std::string config_text(const char* command, const Report& report, const std::map<std::string, std::string>& files);

}  // namespace krylith::app
