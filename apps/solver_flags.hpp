#pragma once

// What the commands that compute have in common: their flags, their inputs and their outputs.

#include <krylith/options.hpp>
#include <nlohmann/json_fwd.hpp>
#include <string_view>

#include "command.hpp"
#include "io/checkpoint_file.hpp"
#include "io/input.hpp"

namespace krylith::app {

/// `own`, then the solver options named, or all of them if none is.
std::vector<Flag> with_solver_options(std::vector<Flag> own, const std::vector<std::string_view>& options);
/// The same, and --report, --config, --repeat and --quiet.
std::vector<Flag> with_common_flags(std::vector<Flag> own, const std::vector<std::string_view>& options = {});

/// The solver options that the user gave, but for those that name a file.
Options options_from(const Arguments& arguments);
/// The file that --partition or --null-space names in place of one of its words.
std::optional<io::Location> named_file(const Arguments& arguments, const std::string& option);

int repeat_count(const Arguments& arguments);
double median(std::vector<double> values);

/// --layout, which the functions above include, and its value.
Flag layout_flag();
io::Orientation layout_from(const Arguments& arguments);

// All that follows is collective.

/// The matrix that an operand or a flag names.
io::StoredMatrix find_named_matrix(const Job& job, const std::string& name);
/// The same, which must be square.
io::StoredMatrix find_square_matrix(const Job& job, const std::string& operand);

/// --rhs, or /b beside the matrix. Nothing for `--rhs ones`.
std::optional<io::StoredMatrix> find_right_hand_side(const Job& job, const io::StoredMatrix& matrix);

/// This rank's rows of what `find_right_hand_side` gave.
template <class T>
DenseBlock<T> read_right_hand_side(const Job& job, const std::optional<io::StoredMatrix>& stored, Index global_rows,
                                   Index first_row, Index rows);

/// The owners of this rank's rows, if --partition names a file.
std::optional<std::vector<int>> read_owners(const Job& job, Index global_rows, Index first_row, Index rows);

/// The files of --output, --report, --save-config and --checkpoint. Made before the work, so that a bad path is found
/// first.
class Outputs {
public:
    /// Refuses an output that is also an input: a file that `operands` name, or that one of the common flags does.
    Outputs(const Job& job, const std::vector<std::string>& operands);

    /// Adds /partition to the output.
    void write_owners(const std::vector<int>& owners, Index global_rows, Index first_row);
    void write_report(const nlohmann::ordered_json& report);

    std::optional<io::OutputFile> data;
    std::optional<io::TextOutput> config;
    std::optional<io::CheckpointFile> checkpoint;

private:
    std::optional<io::TextOutput> report_;
};

}  // namespace krylith::app
