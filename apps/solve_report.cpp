#include "solve_report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "api/report_keys.hpp"
#include "config_file.hpp"
#include "progress_line.hpp"
#include "solve/option_table.hpp"

namespace krylith::app {
namespace {

std::string counted(std::int64_t count, const char* noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string method_in_words(const Report& report) {
    const Options& settings = report.settings;
    if (report.method == "cg" && settings.get("cg-form") == "pipelined") return "pipelined cg";
    if (report.method != "gmres" || settings.get("method") != "gmres" || settings.get("restart") == "auto")
        return report.method;
    return fmt::format("gmres({}), {} basis{}", settings.get("restart"), report.basis,
                       settings.get("matrix-powers") == "on" ? " with matrix powers" : "");
}

const char* transposition_in_words(const Report& report) {
    const std::string word = report.settings.get("transpose");
    return word == "none" ? "" : word == "t" ? "transposed (A^T x = b), " : "conjugate transposed (A^H x = b), ";
}

/// The working ranks are no part of a checkpoint's settings, but they repeat a run.
auto values_that_ran(const Options& options) {
    auto values = all_values(options);
    if (const std::string ranks = options.get("working-ranks"); ranks != "auto")
        values.emplace_back("working-ranks", ranks);
    return values;
}

using Json = nlohmann::ordered_json;

Json json_of(const Options& options) {
    Json settings = Json::object();
    for (const auto& [name, value] : values_that_ran(options)) settings[name] = value;
    return settings;
}

template <class Value>
Json json_of(const Value& value) {
    Json json;
    if constexpr (std::is_constructible_v<Json, Value>) {
        json = value;
    } else {
        json = Json::array();
        for (const auto& item : value) {
            Json& object = json.emplace_back();
            for_each_key(item, [&](const char* key, const auto& member) { object[key] = member; });
        }
    }
    return json;
}

/// The keys of these scopes, with the command's own times around the library's.
Json keys_of(const Report& report, std::initializer_list<KeyScope> scopes, const CommandSeconds& seconds) {
    Json json;
    for_each_key(report, [&](KeyScope scope, std::string key, const auto& value) {
        std::ranges::replace(key, '.', '/');
        if (std::ranges::count(scopes, scope) > 0) json[Json::json_pointer("/" + key)] = json_of(value);
    });
    Json times{{"read", seconds.read}};
    times.update(json["seconds"]);
    times.update({{"write", seconds.write}, {"total", seconds.total}});
    json["seconds"] = times;
    return json;
}

}  // namespace

Json run_to_json(const Report& report, const Report::Seconds& phases, const CommandSeconds& seconds) {
    Report timed = report;
    timed.seconds = phases;
    return keys_of(timed, {KeyScope::run}, seconds);
}

Json to_json(const Report& report, const CommandSeconds& seconds) {
    Json json = keys_of(report, {KeyScope::solve, KeyScope::run, KeyScope::command}, seconds);
    if (!(report.condition_estimate > 0)) json["condition_estimate"] = nullptr;
    return json;
}

std::string remarks(const Report& report) {
    std::string text;
    if (!report.choice.empty()) text += fmt::format("choice   {}\n", report.choice);
    for (const Report::Attempt& attempt : report.attempts) {
        if (report.attempts.size() == 1) break;
        text +=
            fmt::format("attempt  {}, preconditioner {}: {} to {:.1e}; {}\n", attempt.method, attempt.preconditioner,
                        counted(attempt.iterations, "iteration"), attempt.relative_residual, attempt.ending);
    }
    for (const std::string& note : report.notes) text += fmt::format("note     {}\n", note);
    return text;
}

std::string result_line(const Report& report) {
    return fmt::format("result   {} {}, relative residual {:.2e}\n",
                       report.converged             ? "converged in"
                       : report.reason == "stopped" ? "STOPPED after"
                                                    : "NOT CONVERGED after",
                       counted(report.iterations, "iteration"), report.relative_residual);
}

std::string summary(const Report& report, const CommandSeconds& seconds) {
    std::string text = fmt::format("system   {}{}, {}, on {} ({}, partition: {})\n", transposition_in_words(report),
                                   counted(report.rows, "row"), counted(report.nonzeros, "nonzero"),
                                   counted(report.ranks, "rank"), report.device, report.partition);
    text += fmt::format("method   {}, preconditioner {}, {} precision\n", method_in_words(report),
                        report.preconditioner, report.precision);
    text += remarks(report);
    text += fmt::format("time     read {}, upload {}, set-up {}, solve {}, write {}; {} in all\n",
                        duration(seconds.read), duration(report.seconds.upload), duration(report.seconds.setup),
                        duration(report.seconds.solve), duration(seconds.write), duration(seconds.total));
    return text + result_line(report);
}

std::string config_text(const char* command, const Report& report, const std::map<std::string, std::string>& files) {
    std::string text = fmt::format("# For krylith {} --config, on {}.\n", command, counted(report.ranks, "rank"));
    if (!report.converged)
        text += fmt::format("# The solve with these settings did NOT converge ({}).\n", report.reason);
    for (const auto& [name, value] : values_that_ran(report.settings)) {
        if (value != find_option(name).fallback && !files.contains(name)) text += fmt::format("{} = {}\n", name, value);
    }
    for (const auto& [name, file] : files) text += fmt::format("{} = {}\n", name, quoted_value(file));
    return text;
}

}  // namespace krylith::app
