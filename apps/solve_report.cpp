#include "solve_report.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "progress_line.hpp"
#include "solver/option_table.hpp"

namespace krylith::app {
namespace {

std::string counted(std::int64_t count, const char* noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string method_in_words(const Report& report) {
    const Options& settings = report.settings;
    if (report.method == "cg" && settings.get("cg-form") == "pipelined") return "pipelined cg";
    if (report.method != "gmres") return report.method;
    return fmt::format("gmres({}), {} basis{}", settings.get("restart"), report.basis,
                       settings.get("matrix-powers") == "on" ? " with matrix powers" : "");
}

}  // namespace

nlohmann::ordered_json to_json(const Report& report, const CommandSeconds& seconds) {
    using Json = nlohmann::ordered_json;
    Json settings = Json::object();
    for (const OptionSpec& option : option_table())
        settings[std::string(option.name)] = report.settings.get(option.name);
    Json trials = Json::array();
    for (const Report::Trial& trial : report.trials) {
        trials.push_back({{"settings", trial.settings},
                          {"modelled_seconds_per_iteration", trial.modelled_seconds_per_iteration},
                          {"iterations", trial.iterations},
                          {"seconds", trial.seconds},
                          {"digits_per_second", trial.digits_per_second}});
    }
    return {{"converged", report.converged},
            {"reason", report.reason},
            {"iterations", report.iterations},
            {"relative_residual", report.relative_residual},
            {"method", report.method},
            {"preconditioner", report.preconditioner},
            {"basis", report.basis},
            {"precision", report.precision},
            {"partition", report.partition},
            {"device", report.device},
            {"ranks", report.ranks},
            {"rows", report.rows},
            {"nonzeros", report.nonzeros},
            {"seconds",
             {{"read", seconds.read},
              {"upload", report.seconds.upload},
              {"setup", report.seconds.setup},
              {"solve", report.seconds.solve},
              {"write", seconds.write},
              {"total", seconds.total}}},
            {"communication",
             {{"reductions", report.communication.reductions},
              {"halo_exchanges", report.communication.halo_exchanges},
              {"halo_values", report.communication.halo_values}}},
            {"settings", settings},
            {"choice", report.choice},
            {"trials", trials},
            {"notes", report.notes}};
}

std::string summary(const Report& report, const CommandSeconds& seconds) {
    std::string text = fmt::format("system   {}, {}, on {} ({}, partition: {})\n", counted(report.rows, "row"),
                                   counted(report.nonzeros, "nonzero"), counted(report.ranks, "rank"), report.device,
                                   report.partition);
    text += fmt::format("method   {}, preconditioner {}, {} precision\n", method_in_words(report),
                        report.preconditioner, report.precision);
    if (!report.choice.empty()) text += fmt::format("choice   {}\n", report.choice);
    for (const std::string& note : report.notes) text += fmt::format("note     {}\n", note);
    text += fmt::format("time     read {}, upload {}, set-up {}, solve {}, write {}; {} in all\n",
                        duration(seconds.read), duration(report.seconds.upload), duration(report.seconds.setup),
                        duration(report.seconds.solve), duration(seconds.write), duration(seconds.total));
    return text + fmt::format("result   {} {}, relative residual {:.2e}\n",
                              report.converged ? "converged in" : "NOT CONVERGED after",
                              counted(report.iterations, "iteration"), report.relative_residual);
}

std::string advice(const Report& report) {
    if (report.method == "lu") return report.notes.back();
    const bool gmres = report.method == "gmres";
    if (report.reason == "iteration_limit") {
        return fmt::format(
            "the limit of {} was reached; raise --max-iterations, go on from this x with --x0, or try {}",
            counted(report.iterations, "iteration"), gmres ? "--method bicgstab" : "--method gmres");
    }
    if (report.reason == "breakdown") {
        return fmt::format("{} broke down; the matrix may be singular{}", report.method,
                           gmres ? ", or its entries span too wide a range" : " or indefinite; try --method gmres");
    }
    return fmt::format(
        "the residual stopped falling at {:.1e}; the system may be singular, or --rtol below what double precision can "
        "reach here{}",
        report.relative_residual, gmres ? "; a larger --restart may help" : "");
}

std::string config_text(const Report& report, const std::optional<std::string>& saved_partition) {
    std::string text = fmt::format("# For krylith solve --config, on {}.\n", counted(report.ranks, "rank"));
    for (const OptionSpec& option : option_table()) {
        const std::string value = report.settings.get(option.name);
        if (option.name == "partition" && saved_partition) {
            text += fmt::format("partition = \"{}\"\n", *saved_partition);
        } else if (value != option.fallback) {
            text += fmt::format("{} = {}\n", option.name, value);
        }
    }
    return text;
}

}  // namespace krylith::app
