#include "outputs.hpp"

#include <nlohmann/json.hpp>

#include "io/checkpoint_file.hpp"
#include "solver_flags.hpp"

namespace krylith::app {

Outputs::Outputs(const Job& job, const std::vector<std::string>& operands, const io::Results& results,
                 const char* second) {
    const Arguments& arguments = job.arguments;
    std::vector<std::string> taken;
    std::vector<std::string> names = operands;
    names.insert(names.end(),
                 {"rhs", "x0", "near-null", "fields", "coordinates", "gradient", "precond-matrix", "mass", "v0"});
    for (const std::string& name : names) {
        if (arguments.has(name)) taken.push_back(io::Location::parse(arguments.text(name)).file);
    }
    for (const char* option : {"partition", "null-space"}) {
        if (const auto location = named_file(arguments, option)) taken.push_back(location->file);
    }
    if (arguments.has("config")) taken.push_back(arguments.text("config"));
    const auto open = [&](auto& output, const std::string& flag, const auto&... more) {
        if (!arguments.has(flag)) return;
        output.emplace(job.ranks, arguments.text(flag), taken, more...);
        taken.push_back(arguments.text(flag));
    };
    if (const auto path = arguments.optional_text("output"); path && io::names_array_file(*path)) {
        open(array, "output", results);
        if (second != nullptr) {
            second_array.emplace(job.ranks, io::name_beside(*path, second), taken, results);
            taken.push_back(io::name_beside(*path, second));
        }
    } else {
        open(data, "output", results);
    }
    open(report_, "report");
    open(config, "save-config");
    std::optional<io::CheckpointFile> checkpoint;  // the solver opens it for good
    open(checkpoint, "checkpoint");
}

void Outputs::write_owners(const std::vector<int>& owners, Index global_rows, Index first_row) {
    data->write_rows("/partition",
                     DenseBlock<Index>{global_rows, first_row, std::ssize(owners), 1, {owners.begin(), owners.end()}},
                     1);
}

void Outputs::write_report(const nlohmann::ordered_json& report) {
    if (report_) report_->commit(report.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n");
}

}  // namespace krylith::app
