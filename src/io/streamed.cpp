#include "io/streamed.hpp"

#include <algorithm>
#include <set>

#include "io/amgx.hpp"
#include "io/binary/matlab4.hpp"
#include "io/binary/numpy.hpp"
#include "io/line_reader.hpp"
#include "io/text/cells.hpp"
#include "io/text/harwell_boeing.hpp"
#include "io/text/hypre.hpp"
#include "io/text/octave.hpp"
#include "io/text/table.hpp"
#include "io/text/words.hpp"

namespace krylith::io::streamed {
namespace {

struct FileType {
    const char* kind;
    bool (*recognises)(std::string_view start, const std::string& name);
    Objects (*contents)(const Communicator&, const Source&);  ///< collective
};

template <bool (*Test)(std::string_view)>
bool by_start(std::string_view start, const std::string& /*name*/) {
    return Test(start);
}

template <const std::string_view& Signature>
bool by_signature(std::string_view start, const std::string& /*name*/) {
    return start.starts_with(Signature);
}

template <Objects (*List)(const Source&)>
Objects on_each_rank(const Communicator& ranks, const Source& source) {
    Objects objects;
    ranks.agree([&] { objects = List(source); });
    return objects;
}

/// AmgX's line is optional.
Objects market_contents(const Source& source) { return amgx::text_contents(matrix_market::read_header(source)); }

Objects hypre_contents(const Communicator& ranks, const Source& source) {
    return hypre::contents(ranks, {source}, source.file);
}

bool is_text(std::string_view start) {
    return std::ranges::none_of(start.substr(0, 512),
                                [](char letter) { return static_cast<unsigned char>(letter) < '\t'; });
}

/// The first that recognises a file reads it.
constexpr FileType file_types[] = {
    {"a NumPy file", by_signature<numpy::signature>, on_each_rank<numpy::contents>},
    {"an AmgX file", by_signature<amgx::binary_signature>, on_each_rank<amgx::binary_contents>},
    {"a MATLAB file", by_start<matlab4::recognises>, on_each_rank<matlab4::contents>},
    {"a Matrix Market file", by_start<matrix_market::recognises>, on_each_rank<market_contents>},
    {"an Octave file", by_start<octave::recognises>, on_each_rank<octave::contents>},
    {"a Harwell-Boeing file", by_start<harwell_boeing::recognises>, on_each_rank<harwell_boeing::contents>},
    {"a file of hypre", hypre::recognises, hypre_contents},
    {"a table of numbers", by_start<is_text>, table::contents},
};

const FileType* type_of(const Source& source) {
    const LineReader lines(source);
    const auto recognises = [&](const FileType& type) {
        return type.recognises(lines.start(), source.path.empty() ? source.file : source.path);
    };
    const FileType* found = std::ranges::find_if(file_types, recognises);
    return found == std::end(file_types) ? nullptr : found;
}

bool is_table(const FileType* type) { return type == std::end(file_types) - 1; }

[[noreturn]] void refuse_unknown(const Source& source) {
    const std::string start = ByteStream(source).read(64);
    if (start.starts_with("PK\3\4") && *note_on_archives() == '\0')
        refuse("{} is a zip or an .npz that is damaged or cut short", source.name);
    if (start.starts_with("\x80"))
        refuse("{} is a Python pickle, which is never loaded; use numpy.save or scipy.sparse.save_npz", source.name);
    if (start.starts_with("\x89HDF") || start.starts_with("MATLAB"))
        refuse("{} is a compressed HDF5 or MATLAB file; unpack it", source.name);
    if (start.starts_with("\xD0\xCF\x11\xE0")) refuse("{} is a workbook; save its sheet as CSV", source.name);
    refuse(
        "{} is in no format that Krylith reads, such as HDF5, Matrix Market or a table of numbers: it starts with {}{}",
        source.name, io::quoted(start), note_on_archives());
}

struct Member {
    Source source;
    const FileType* type = nullptr;
    std::string name;  ///< without its folders and its ending
};

std::string_view after_last_slash(std::string_view path) { return path.substr(path.rfind('/') + 1); }

/// The members that may hold data. hypre's parts keep their numbers in `source` alone.
std::vector<Member> members_of(const std::vector<Source>& sources) {
    std::vector<Member> members;
    for (const Source& source : sources) {
        if (source.path == "xl/workbook.xml" || source.path == "content.xml")
            refuse("{} is a workbook; save its sheet as CSV", source.file);
        const std::string_view name = after_last_slash(source.path);
        if (const FileType* type = name.starts_with('.') ? nullptr : type_of(source))
            members.push_back({source, type, std::string(name.substr(0, name.rfind('.')))});
    }
    return members;
}

/// SuiteSparse keeps a problem as NAME/NAME.mtx or .rb, with NAME_b, NAME_x and others beside it, and its notes as
/// text.
void name_as_in_suitesparse(std::vector<Member>& members) {
    const auto is_main = [&](const Member& main) {
        if (is_table(main.type) || main.type == std::begin(file_types)) return false;
        const std::string_view path = main.source.path;
        const auto goes_with = [&](const Member& other) {
            return other.name == main.name || other.name.starts_with(main.name + "_") || is_table(other.type);
        };
        const auto is_beside = [&](const Member& other) { return other.name.starts_with(main.name + "_"); };
        return std::ranges::all_of(members, goes_with) &&
               (after_last_slash(path.substr(0, path.rfind('/'))) == main.name ||
                std::ranges::any_of(members, is_beside));
    };
    const auto main = std::ranges::find_if(members, is_main);
    if (main == members.end()) return;
    const std::string stem = main->name;
    std::erase_if(members, [&](const Member& member) {
        return is_table(member.type) && member.name.starts_with(stem) && member.name != stem + "_b";
    });
    for (Member& member : members) {
        if (member.name == stem) member.name = "A";
        if (member.name.starts_with(stem + "_") && member.name != stem + "_A") member.name.erase(0, stem.size() + 1);
    }
}

/// Takes SciPy's arrays out of `members`.
std::optional<StoredMatrix> sparse_matrix_among(std::vector<Member>& members, Hints hints) {
    std::map<std::string, Source> arrays;
    for (const Member& member : members) {
        if (member.type == std::begin(file_types)) arrays.emplace(member.name, member.source);
    }
    std::optional<StoredMatrix> matrix;
    try {
        matrix = numpy::take_sparse_matrix(arrays, hints.layout);
    } catch (const InputError& error) {
        matrix = unreadable_object(members[0].source, "", error.what());
    }
    std::erase_if(members, [&](const Member& member) {
        return member.type == std::begin(file_types) && !arrays.contains(member.name);
    });
    return matrix;
}

/// Collective.
Objects objects_of(const Communicator& ranks, const std::vector<Member>& members, const Member& member) {
    try {
        if (member.type->contents != hypre_contents) return member.type->contents(ranks, member.source);
        std::vector<Source> parts;
        for (const Member& part : members) {
            if (part.type == member.type && part.name == member.name) parts.push_back(part.source);
        }
        std::ranges::sort(parts, {}, &Source::path);
        return parts[0].member == member.source.member ? hypre::contents(ranks, parts, member.source.file) : Objects();
    } catch (const InputError& error) {
        const bool may_be_notes =
            is_table(member.type) && member.name != "b" && !in_lower_case(member.source.path).ends_with("sv");
        return may_be_notes ? Objects() : Objects{unreadable_object(member.source, "", error.what())};
    }
}

/// Collective.
Objects archive_contents(const Communicator& ranks, const std::vector<Source>& sources, Hints hints) {
    Objects objects;
    std::vector<Member> members;
    ranks.agree([&] {
        members = members_of(sources);
        if (const auto matrix = sparse_matrix_among(members, hints)) objects.emplace_back(*matrix).location.path = "/A";
        name_as_in_suitesparse(members);
    });
    std::set<std::string> paths;
    for (const Member& member : members) {
        for (StoredMatrix object : objects_of(ranks, members, member)) {
            std::string& path = object.location.path;
            if (path.empty() || (members.size() > 1 && member.name != "A")) path.insert(0, "/" + member.name);
            objects.push_back(object);
        }
    }
    // A name that several folders have could mean either.
    for (StoredMatrix& object : objects) {
        const Location location = object.location;
        if (paths.insert(location.path).second) continue;
        *std::ranges::find(objects, location.path, [](const StoredMatrix& earlier) { return earlier.location.path; }) =
            unreadable_object({location.file, location.file}, location.path,
                              location.name() + " could be one of several members; unpack the archive, and name one");
    }
    return objects;
}

}  // namespace

Objects contents(const Communicator& ranks, const std::string& file, Hints hints) {
    std::vector<Source> sources;
    bool in_parts = false;
    const FileType* type = nullptr;
    ranks.agree([&] {
        for (const std::string& part : hypre::parts_named(file)) sources.push_back({part, part});
        if (in_parts = !sources.empty(); in_parts) return;
        sources = sources_in(file);
        if (sources.size() != 1 || !sources[0].path.empty()) return;
        if (type = type_of(sources[0]); type == nullptr) refuse_unknown(sources[0]);
    });
    if (in_parts) return hypre::contents(ranks, sources, file);
    return type != nullptr ? type->contents(ranks, sources[0]) : archive_contents(ranks, sources, hints);
}

const char* kind_of(const std::string& file) {
    const std::vector<Source> sources = sources_in(file);
    if (sources.size() != 1 || !sources[0].path.empty()) return "an archive";
    const FileType* type = type_of(sources[0]);
    if (!is_table(type)) return type == nullptr ? nullptr : type->kind;
    const LineReader lines(sources[0]);
    std::vector<std::string_view> first = first_lines(lines.start(), 16);
    std::erase_if(first, holds_no_cells);
    const auto is_row = [](std::string_view line) {
        return line.find_first_not_of("0123456789+-.,;eEdDij()\" \t") == std::string_view::npos &&
               line.find_first_of("0123456789") != std::string_view::npos;
    };
    return std::any_of(first.begin(), first.begin() + std::min<Index>(std::ssize(first), 2), is_row) ? type->kind
                                                                                                     : nullptr;
}

}  // namespace krylith::io::streamed
