#include "io/results.hpp"

#include <zlib.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <memory>

#include "core/errors.hpp"
#include "io/hdf5/catalogue.hpp"
#include "io/hdf5/file.hpp"
#include "io/hdf5/links.hpp"
#include "io/matlab.hpp"
#include "io/petsc.hpp"

namespace krylith::io {
namespace {

using hdf5::Handle;
using Names = std::vector<std::string>;

bool among(const Names& names, const std::string& name) { return std::ranges::find(names, name) != names.end(); }

std::string in_lower_case(std::string text) {
    for (char& letter : text) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    return text;
}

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

/// Expanded, if the file is gzipped.
std::string start_of(const std::string& path) {
    constexpr unsigned bytes = 256;
    std::string start(bytes, '\0');
    const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rbe"), gzclose);
    start.resize(file ? std::max(0, gzread(file.get(), start.data(), bytes)) : 0);
    return start;
}

}  // namespace

FileFormat format_named(const std::string& path) {
    const std::string name = in_lower_case(path);
    const auto ends_in = [&](const Names& endings) {
        return std::ranges::any_of(endings, [&](const std::string& ending) { return name.ends_with(ending); });
    };
    if (ends_in({".h5", ".hdf5", ".hdf", ".he5"})) return FileFormat::hdf5;
    if (ends_in({".mtx", ".mtx.gz", ".mm", ".mm.gz"})) return FileFormat::matrix_market;
    const Names others{".mat", ".npy", ".npz", ".petsc", ".jld", ".jld2", ".rb",  ".hb",
                       ".rua", ".rsa", ".txt", ".csv",   ".tsv", ".json", ".xml", ".vtk",
                       ".vtu", ".pkl", ".gz",  ".bz2",   ".xz",  ".zst",  ".zip", ".tar"};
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
    const std::string start = start_of(path);
    if (matlab::has_signature(start)) return "it is a MATLAB file";
    if (petsc::has_signature(start)) return "it is a PETSc file";
    if (!in_lower_case(start).starts_with("%%matrixmarket")) return "";
    // What convert writes is like any other Matrix Market file.
    const bool signed_by_command = start.find(command_comment + results.command + "\n") != std::string::npos;
    const bool unsigned_for_convert = results.command == "convert" && start.find(command_comment) == std::string::npos;
    if (signed_by_command || unsigned_for_convert) return "";
    return "it holds a Matrix Market matrix that this command did not write";
}

}  // namespace krylith::io
