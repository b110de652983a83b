#pragma once

// A solve's Report in the three forms that users get.

#include <krylith/report.hpp>
#include <nlohmann/json_fwd.hpp>
#include <optional>

namespace krylith::app {

/// The times that the command adds to the library's.
struct CommandSeconds {
    double read = 0;
    double write = 0;
    double total = 0;
};

nlohmann::ordered_json to_json(const Report& report, const CommandSeconds& seconds);
std::string summary(const Report& report, const CommandSeconds& seconds);
/// One sentence on why a solve did not converge, and what to try.
std::string advice(const Report& report);
/// A file for --config. `saved_partition` is what --partition named, if that was a file.
std::string config_text(const Report& report, const std::optional<std::string>& saved_partition);

}  // namespace krylith::app
