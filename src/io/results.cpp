#include "io/results.hpp"

#include <algorithm>
#include <filesystem>

#include "core/errors.hpp"
#include "io/binary/numpy.hpp"
#include "io/hdf5/catalogue.hpp"
#include "io/hdf5/file.hpp"
#include "io/hdf5/links.hpp"
#include "io/matlab.hpp"
#include "io/petsc.hpp"
#include "io/streamed.hpp"
#include "io/text/words.hpp"

namespace krylith::io {
namespace {

using hdf5::Handle;
using Names = std::vector<std::string>;

bool among(const Names& names, const std::string& name) { return std::ranges::find(names, name) != names.end(); }

bool names_a_hint(const std::string& attribute) { return attribute.starts_with(std::string(hints_group) + "/"); }

std::string foreign_attribute(const Handle& object) {
    const Names ours{hdf5::version_attribute, command_attribute,  "converged", "reason",   "relative_residual",
                     "encoding-type",         "encoding-version", "shape",     "transpose"};
    for (const std::string& name : hdf5::attribute_names(object)) {
        if (!among(ours, name) && !names_a_hint(name)) return name;
    }
    return "";
}

/// The first thing in or on a group that is not among `expected`. A group below the root must be a sparse matrix,
/// or that of the `hints`.
std::string foreign_member(const Handle& group, const std::string& path, const Names& expected, const Names& hints) {
    for (const hdf5::Link& link : hdf5::links_in(group, path + "/")) {
        std::string name = path + "/" + link.name;
        if (link.type != H5L_TYPE_HARD || !among(expected, link.name)) return name;
        const Handle object(hdf5::check_read(H5Oopen(group.id(), link.name.c_str(), H5P_DEFAULT), name));
        if (H5Iget_type(object.id()) == H5I_GROUP) {
            const std::string of_hints = std::string("/") + hints_group;
            if (!path.empty() && path != of_hints) return name;
            std::string inner =
                foreign_member(object, name, name == of_hints ? hints : Names{"data", "indices", "indptr"}, {});
            if (!inner.empty()) return inner;
        } else if (const std::string attribute = foreign_attribute(object); !attribute.empty()) {
            return fmt::format("the attribute '{}' of {}", attribute, name);
        }
    }
    const std::string attribute = foreign_attribute(group);
    return attribute.empty() ? "" : fmt::format("the attribute '{}' of {}", attribute, path.empty() ? "/" : path);
}

std::string objection_to_hdf5(const std::string& path, const Results& results) {
    const Handle file = hdf5::open_for_reading(path);
    const Handle root(hdf5::check_read(H5Gopen2(file.id(), "/", H5P_DEFAULT), path));
    Names expected = results.always;
    expected.insert(expected.end(), results.perhaps.begin(), results.perhaps.end());
    Names hints;
    for (const std::string& attribute : hdf5::attribute_names(root)) {
        if (names_a_hint(attribute)) hints.push_back(attribute.substr(attribute.find('/') + 1));
    }
    if (!hints.empty()) expected.emplace_back(hints_group);
    if (const std::string foreign = foreign_member(root, "", expected, hints); !foreign.empty()) {
        return fmt::format("it holds {}, which {} does not write", foreign,
                           results.command.empty() ? "this output" : results.command);
    }
    const std::vector<hdf5::Link> links = hdf5::links_in(root, path);
    if (links.empty()) return "";
    // The attribute that names the command is not in every file of format version 1.
    const auto author = hdf5::text_attribute(root, command_attribute, path);
    const auto present = [&](const std::string& name) { return H5Lexists(root.id(), name.c_str(), H5P_DEFAULT) > 0; };
    const bool ours = author ? *author == results.command
                             : hdf5::integer_attribute(root, hdf5::version_attribute, path).has_value() &&
                                   std::ranges::all_of(results.always, present);
    return ours ? "" : fmt::format("its /{} was not written by krylith {}", links.front().name, results.command);
}

bool is_spelled_as_our_numbers(std::string_view text) {
    text.remove_prefix(text.starts_with('-') ? 1 : 0);
    return text.size() > table_decimals + 2 && text[1] == '.' && text[table_decimals + 2] == 'e' &&
           text.find_first_not_of("0123456789", 2) == table_decimals + 2;
}

/// From a file's first and last bytes. The latter show what a user has added.
bool is_our_table(std::string_view start, std::string_view end) {
    const auto is_plain = [](std::string_view text) {
        return text.find_first_not_of("0123456789+-.ej, \t\ninfa") == std::string_view::npos;
    };
    if (end.ends_with('\n')) end.remove_suffix(1);
    return is_plain(start) && is_plain(end) && is_spelled_as_our_numbers(start) &&
           (end.empty() || is_spelled_as_our_numbers(end.substr(end.find_last_of(", \t\n") + 1)));
}

std::string objection_to_streamed(const std::string& path, const Results& results) {
    constexpr Index bytes = 512;
    ByteStream file({path, path});
    std::string remarks = file.read(bytes);
    if (matlab::has_signature(remarks)) return "it is a MATLAB file";
    if (petsc::has_signature(remarks)) return "it is a PETSc file";
    const char* kind = streamed::kind_of(path);
    const FileFormat named = format_named(path);
    // Users keep many a table that no reader would take.
    const bool for_values = !results.command.empty() && (named == FileFormat::table || named == FileFormat::numpy);
    if (kind == nullptr && for_values && !remarks.empty()) kind = "text";
    if (kind == nullptr) return "";
    const bool is_numpy = remarks.starts_with(numpy::signature);
    // What convert writes is like any other file of its format.
    const bool like_a_copy = is_numpy ? named == FileFormat::numpy
                                      : named == FileFormat::matrix_market && remarks.starts_with("%%MatrixMarket");
    std::string end;
    if (file.is_plain()) {
        file.seek(std::max<Index>(file.finish() - bytes, 0));
        end = file.read(bytes);
        if (is_numpy) remarks = end;
    }
    const bool ours =
        remarks.find(command_comment) != std::string::npos
            ? remarks.find(command_comment + results.command + "\n") != std::string::npos
            : (like_a_copy && results.command == "convert") || (is_our_table(remarks, end) && !results.command.empty());
    return ours ? "" : fmt::format("it is {} that this command did not write", kind);
}

}  // namespace

FileFormat format_named(const std::string& path) {
    const std::string name = in_lower_case(path);
    const auto ends_in = [&](const Names& endings) {
        return std::ranges::any_of(endings, [&](const std::string& ending) { return name.ends_with(ending); });
    };
    if (ends_in({".h5", ".hdf5", ".hdf", ".he5"})) return FileFormat::hdf5;
    if (ends_in({".mtx", ".mtx.gz", ".mm", ".mm.gz"})) return FileFormat::matrix_market;
    if (ends_in({".npy"})) return FileFormat::numpy;
    if (ends_in({".txt", ".csv", ".tsv", ".txt.gz", ".csv.gz", ".tsv.gz"})) return FileFormat::table;
    const Names others{".mat", ".npz",  ".petsc", ".jld", ".jld2", ".rb",  ".hb",  ".rua",
                       ".rsa", ".json", ".xml",   ".vtk", ".vtu",  ".pkl", ".gz",  ".bz2",
                       ".xz",  ".zst",  ".zip",   ".tar", ".tgz",  ".xls", ".xlsx"};
    return ends_in(others) ? FileFormat::other : FileFormat::unnamed;
}

std::string objection_to_replacing(const std::string& path, const Results& results) {
    if (results.command == "save") return "";  // a program that calls it has no results, and names what it replaces
    if (std::error_code unknown; !std::filesystem::is_regular_file(path, unknown)) return "";
    try {
        if (hdf5::has_signature(path)) return objection_to_hdf5(path, results);
    } catch (const InputError& error) {
        return fmt::format("it is an HDF5 file that may hold anything ({})", error.what());
    }
    try {
        return objection_to_streamed(path, results);
    } catch (const InputError& error) {
        return fmt::format("it may hold anything ({})", error.what());
    }
}

}  // namespace krylith::io
