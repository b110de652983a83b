#include "solver_flags.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "core/errors.hpp"
#include "solver/option_table.hpp"

namespace krylith::app {
namespace {

Flag flag_for(const OptionSpec& option) {
    const std::string name(option.name);
    if (option.is_switch()) return {name, "", std::string(option.help)};
    if (option.fallback.empty()) return {name, "TEXT", std::string(option.help)};
    if (option.words.empty()) return {name, "NUMBER", fmt::format("{} (default {})", option.help, option.fallback)};
    return {name, option.numbers ? "N" : "NAME",
            fmt::format("{}{}: {}", option.accepted(),
                        name == "partition"    ? ", or a saved FILE:/partition"
                        : name == "null-space" ? ", or vectors in FILE:/PATH"
                                               : "",
                        option.help)};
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
    own.push_back(layout_flag());
    return own;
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
    return options;
}

int repeat_count(const Arguments& arguments) { return static_cast<int>(arguments.integer("repeat", 1, 1'000'000, 1)); }

double median(std::vector<double> values) {
    std::sort(values.begin(), values.end());
    return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

Flag layout_flag() { return {"layout", "NAME", "csr or csc: how a sparse HDF5 group that does not say so is stored"}; }

io::Orientation layout_from(const Arguments& arguments) {
    const std::optional<std::string> word = arguments.optional_text("layout");
    if (!word) return io::Orientation::unknown;
    if (word != "csr" && word != "csc") refuse("--layout must be csr or csc, not '{}'", *word);
    return word == "csr" ? io::Orientation::rows : io::Orientation::columns;
}

io::StoredMatrix find_named_matrix(const Job& job, const std::string& name) {
    return io::find_matrix(job.ranks, io::Location::parse(job.arguments.text(name)), layout_from(job.arguments));
}

io::StoredMatrix find_square_matrix(const Job& job, const std::string& operand) {
    io::StoredMatrix matrix = find_named_matrix(job, operand);
    if (matrix.rows != matrix.columns || matrix.rows == 0) {
        refuse("{} has {} rows and {} columns, but the matrix must be square and not empty", matrix.location.name(),
               matrix.rows, matrix.columns);
    }
    return matrix;
}

std::optional<io::StoredMatrix> find_right_hand_side(const Job& job, const io::StoredMatrix& matrix) {
    const std::optional<std::string> named = job.arguments.optional_text("rhs");
    if (named == "ones") return {};
    const io::Location location = named ? io::Location::parse(*named) : io::Location{matrix.location.file, "/b"};
    return io::find_vectors(job.ranks, location, "/b", matrix.rows);
}

template <class T>
DenseBlock<T> read_right_hand_side(const Job& job, const std::optional<io::StoredMatrix>& stored, Index global_rows,
                                   Index first_row, Index rows) {
    if (stored) return io::read_rows<T>(job.ranks, *stored, first_row, rows);
    DenseBlock<T> ones{global_rows, first_row, rows, 1, {}};
    job.ranks.agree([&] { ones.values.assign(rows, T{1}); });
    return ones;
}

#define INSTANTIATE(T)                                                                                            \
    template DenseBlock<T> read_right_hand_side(const Job&, const std::optional<io::StoredMatrix>&, Index, Index, \
                                                Index);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

std::optional<std::vector<int>> read_owners(const Job& job, Index global_rows, Index first_row, Index rows) {
    const std::optional<io::Location> location = named_file(job.arguments, "partition");
    if (!location) return {};
    const io::StoredMatrix stored = io::find_vectors(job.ranks, *location, "/partition", global_rows);
    const std::string name = stored.location.name();
    if (stored.complex) refuse("{} is complex, but a partition holds a rank for each row", name);
    const DenseBlock<double> block = io::read_rows<double>(job.ranks, stored, first_row, rows);
    if (block.columns != 1) refuse("{} has {} columns, but a partition has one", name, block.columns);
    std::vector<int> owners;
    int highest = 0;
    job.ranks.agree([&] {
        for (const double owner : block.values) {
            if (owner < 0 || owner >= job.ranks.size() || owner != std::floor(owner)) {
                refuse(
                    "{}[{}] is {}, but this job's ranks are 0 to {}; run on as many ranks as the partition was made "
                    "for",
                    name, first_row + std::ssize(owners), owner, job.ranks.size() - 1);
            }
            highest = std::max(highest, owners.emplace_back(static_cast<int>(owner)));
        }
    });
    highest = job.ranks.max(highest);
    if (highest + 1 < job.ranks.size() && job.ranks.rank() == 0) {
        fmt::print(stderr, "krylith: {} gives rows to {} of the {} ranks only\n", name, highest + 1, job.ranks.size());
    }
    return owners;
}

Outputs::Outputs(const Job& job, const std::vector<std::string>& operands) {
    const Arguments& arguments = job.arguments;
    std::vector<std::string> taken;
    std::vector<std::string> names = operands;
    names.insert(names.end(), {"rhs", "x0", "near-null"});
    for (const std::string& name : names) {
        if (arguments.has(name)) taken.push_back(io::Location::parse(arguments.text(name)).file);
    }
    for (const char* option : {"partition", "null-space"}) {
        if (const auto location = named_file(arguments, option)) taken.push_back(location->file);
    }
    if (arguments.has("config")) taken.push_back(arguments.text("config"));
    const auto open = [&](auto& output, const std::string& flag) {
        if (!arguments.has(flag)) return;
        output.emplace(job.ranks, arguments.text(flag), taken);
        taken.push_back(arguments.text(flag));
    };
    open(data, "output");
    open(report_, "report");
    open(config, "save-config");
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
