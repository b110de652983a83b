#pragma once

#include <nlohmann/json_fwd.hpp>

#include "command.hpp"
#include "io/array_file.hpp"
#include "io/output.hpp"

namespace krylith::app {

/// The files of --output, --report, --save-config and --checkpoint. Made before the work, so that a bad path is found
/// first. All is collective.
class Outputs {
public:
    /// Refuses an output that is also an input: a file that `operands` name, or that one of the common flags does.
    /// --output may replace only earlier `results`. If its name asks for a format of one array, a `second` result gets
    /// a file beside it.
    Outputs(const Job& job, const std::vector<std::string>& operands, const io::Results& results = {},
            const char* second = nullptr);

    [[nodiscard]] bool wanted() const { return data || array; }

    /// Adds /partition to the output.
    void write_owners(const std::vector<int>& owners, Index global_rows, Index first_row);
    void write_report(const nlohmann::ordered_json& report);

    std::optional<io::OutputFile> data;
    std::optional<io::ArrayFile> array;  ///< in its place
    std::optional<io::ArrayFile> second_array;
    std::optional<io::TextOutput> config;

private:
    std::optional<io::TextOutput> report_;
};

}  // namespace krylith::app
