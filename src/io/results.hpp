#pragma once

#include <string>
#include <vector>

/// What a command's output holds, and so which earlier file it may replace.
namespace krylith::io {

/// The root attribute of an HDF5 output that names its command, and what stands before that name in a comment.
inline constexpr const char* command_attribute = "krylith_command";
inline constexpr const char* command_comment = " written by krylith ";
/// More than a double needs, and a count that other programs do not write, so that it marks our tables.
inline constexpr int table_decimals = 19;
/// An output names each of its objects in this group by a root attribute, such as "hints/fields". That tells them from
/// those that the user has added.
inline constexpr const char* hints_group = "hints";

struct Results {
    std::string command;                 ///< empty for a text, such as a report
    std::vector<std::string> always{};   ///< the objects below the root
    std::vector<std::string> perhaps{};  ///< those that only some runs write
};

/// How an iteration ended, which its output says too.
struct Outcome {
    bool converged;
    std::string reason;
    double relative_residual;
    std::string transpose = "none";  ///< the option, which a file has only if it is "t" or "c"
};

enum class FileFormat { unnamed, hdf5, matrix_market, numpy, table, other };

/// The format that the ending of a name promises.
FileFormat format_named(const std::string& path);

/// Whether that is one of the formats of an ArrayFile.
inline bool names_array_file(const std::string& path) {
    const FileFormat format = format_named(path);
    return format == FileFormat::matrix_market || format == FileFormat::numpy || format == FileFormat::table;
}

/// Why the file at `path` is more than an earlier run's `results`, such as "it holds /mesh, which solve does not
/// write". Empty if it is not, if there is no file, or if that is in no format of data that Krylith knows.
std::string objection_to_replacing(const std::string& path, const Results& results);

}  // namespace krylith::io
