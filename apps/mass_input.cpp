#include "mass_input.hpp"

#include <filesystem>
#include <numeric>

#include "core/errors.hpp"

namespace krylith::app {
namespace {

/// A bare file means an object with a usual name for a mass, or else all that the file holds.
io::Location locate(const Job& job, const io::StoredMatrix& a, io::Hints hints) {
    io::Location location = io::Location::parse(job.arguments.text("mass"));
    if (!location.path.empty()) return location;
    for (const char* path : {"/M", "/mass", "/hints/mass"}) {
        if (io::contains(job.ranks, {location.file, path}, hints)) return {location.file, path};
    }
    std::error_code unknown;
    if (job.ranks.any(location.file == a.location.file ||
                      std::filesystem::equivalent(location.file, a.location.file, unknown))) {
        refuse(
            "--mass names the matrix's own file, which has no /M, /mass or /hints/mass; name the mass as FILE:/PATH");
    }
    const std::vector<io::StoredMatrix> contents = io::list_contents(job.ranks, location.file, hints);
    return contents.size() == 1 ? contents[0].location : location;
}

}  // namespace

std::optional<io::StoredMatrix> find_mass(const Job& job, const io::StoredMatrix& a) {
    if (!job.arguments.has("mass")) return {};
    const io::Hints hints = hints_from(job.arguments);
    const io::Location location = locate(job, a, hints);
    const io::StoredMatrix mass = io::find_matrix(job.ranks, location, hints);
    const Index shorter = std::min(mass.rows, mass.columns);
    if (std::max(mass.rows, mass.columns) != a.rows || (shorter != 1 && shorter != a.rows)) {
        refuse("the mass matrix {} is {} by {}, but must be {} by {} like {}, or a vector of its diagonal",
               mass.location.name(), mass.rows, mass.columns, a.rows, a.rows, a.location.name());
    }
    return shorter == a.rows ? mass : find_named_vectors(job, mass.location, "", a.rows);
}

template <class T>
CsrBlock<T> read_mass(const Job& job, const io::StoredMatrix& stored, RowRange rows) {
    if (stored.columns > 1) return read_beside<T>(job, stored, rows.count);
    CsrBlock<T> lumped{rows.global, rows.global, rows.first, {}, {}, {}};
    lumped.values = io::read_rows<T>(job.ranks, stored, rows.first, rows.count).values;
    job.ranks.agree([&] {
        lumped.offsets.resize(rows.count + 1);
        lumped.columns.resize(rows.count);
    });
    std::iota(lumped.offsets.begin(), lumped.offsets.end(), Index{0});
    std::iota(lumped.columns.begin(), lumped.columns.end(), rows.first);
    return lumped;
}

#define INSTANTIATE(T) template CsrBlock<T> read_mass(const Job&, const io::StoredMatrix&, RowRange);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith::app
