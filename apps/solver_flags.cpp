#include "solver_flags.hpp"

#include <algorithm>

#include "core/errors.hpp"
#include "io/petsc_scalar.hpp"
#include "solve/option_table.hpp"
#include "solve/settings.hpp"

namespace krylith::app {
namespace {

Flag flag_for(const OptionSpec& option) {
    const std::string name(option.name);
    if (option.is_switch()) return {name, "", std::string(option.help)};
    if (option.kind == OptionSpec::Kind::file || option.kind == OptionSpec::Kind::time)
        return {name, option.kind == OptionSpec::Kind::file ? "FILE" : "TIME", std::string(option.help)};
    if (option.fallback.empty()) return {name, "TEXT", std::string(option.help)};
    if (option.words.empty()) return {name, "NUMBER", fmt::format("{} (default {})", option.help, option.fallback)};
    return {name, option.numbers ? "N" : "NAME",
            fmt::format("{}{}: {}", option.accepted(),
                        name == "partition"    ? ", or a saved FILE:/partition"
                        : name == "null-space" ? ", or vectors in FILE:/PATH"
                                               : "",
                        option.help)};
}

std::string petsc_scalar_names() {
    std::string names;
    for (const auto& type : io::petsc::scalar_types) names.append(names.empty() ? "" : ", ").append(type.name);
    return names;
}

}  // namespace

std::optional<io::Location> named_file(const Arguments& arguments, const std::string& option) {
    if (option != "partition" && option != "null-space") return {};
    const std::string text = arguments.optional_text(option).value_or("");
    if (text.find_first_of("./") == std::string::npos) return {};
    return io::Location::parse(text);
}

std::vector<Flag> with_solver_options(std::vector<Flag> own, const std::vector<std::string_view>& options) {
    for (const OptionSpec& option : option_table()) {
        if (options.empty() || std::count(options.begin(), options.end(), option.name) > 0)
            own.push_back(flag_for(option));
    }
    return with_input_flags(std::move(own));
}

std::vector<Flag> with_common_flags(std::vector<Flag> own, const std::vector<std::string_view>& options) {
    own.insert(own.end(), {{"report", "FILE", "write the outcome, the settings and the times as JSON"},
                           {"config", "FILE", "read options as 'name = value' lines; the command line overrides them"},
                           {"repeat", "N", "set up and run N times, and report the median times"},
                           {"quiet", "", "print nothing but errors"}});
    return with_solver_options(std::move(own), options);
}

Options options_from(const Arguments& arguments) {
    Options options;
    for (const OptionSpec& option : option_table()) {
        const std::string name(option.name);
        if (!arguments.has(name) || named_file(arguments, name)) continue;
        options.set(name, option.is_switch() ? "true" : arguments.text(name));
    }
    for (const auto& [name, value] : arguments.all()) {
        if (name.find('.') != std::string::npos) options.set(name, value);
    }
    return options;
}

Options agreed_options(const Job& job) {
    const Settings settings(options_from(job.arguments));
    settings.check_same_on(job.ranks);
    return settings.options;
}

int repeat_count(const Arguments& arguments) { return static_cast<int>(arguments.integer("repeat", 1, 1'000'000, 1)); }

Report::Seconds medians(const std::vector<Report::Seconds>& times) {
    const auto of = [&](double Report::Seconds::*phase) {
        std::vector<double> values(times.size());
        std::ranges::transform(times, values.begin(), phase);
        std::ranges::sort(values);
        return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
    };
    using Seconds = Report::Seconds;
    return {of(&Seconds::upload), of(&Seconds::setup), of(&Seconds::solve), of(&Seconds::download)};
}

std::vector<Flag> with_input_flags(std::vector<Flag> own) {
    own.push_back(
        {"layout", "NAME",
         "csr or csc: whether a matrix in HDF5 or .npz that does not say so is stored by rows or by columns"});
    own.push_back(
        {"petsc-scalar", "NAME", petsc_scalar_names() + ": the scalar of the PETSc that wrote a binary file"});
    return own;
}

io::Hints hints_from(const Arguments& arguments) {
    io::Hints hints;
    if (const auto word = arguments.optional_text("layout")) {
        if (word != "csr" && word != "csc") refuse("--layout must be csr or csc, not '{}'", *word);
        hints.layout = word == "csr" ? io::Orientation::rows : io::Orientation::columns;
    }
    if (const auto word = arguments.optional_text("petsc-scalar")) {
        const auto* type = std::ranges::find(io::petsc::scalar_types, *word, &io::petsc::ScalarType::name);
        if (type == io::petsc::scalar_types.end())
            refuse("--petsc-scalar must be one of {}, not '{}'", petsc_scalar_names(), *word);
        hints.petsc_scalar = type->scalar;
    }
    return hints;
}

}  // namespace krylith::app
