#include "io/stored_outcome.hpp"

#include <charconv>
#include <cmath>
#include <map>

#include "io/hdf5/file.hpp"
#include "io/reader.hpp"
#include "io/text/words.hpp"

namespace krylith::io {
namespace {

std::optional<Outcome> from_attributes(const Location& location) {
    const std::string name = location.name();
    const hdf5::Handle file = hdf5::open_for_reading(location.file);
    if (!hdf5::text_attribute(file, command_attribute, name)) return {};
    const hdf5::Handle object(hdf5::check_read(H5Oopen(file.id(), location.path.c_str(), H5P_DEFAULT), name));
    const hdf5::Handle& holder = location.path == "/eigenvectors" ? file : object;
    const auto converged = hdf5::integer_attribute(holder, "converged", name);
    if (!converged) return {};
    Outcome outcome{converged->front() != 0, hdf5::text_attribute(holder, "reason", name).value_or(""), NAN};
    outcome.transpose = hdf5::text_attribute(holder, "transpose", name).value_or("none");
    const hdf5::Handle residual(H5Aopen(holder.id(), "relative_residual", H5P_DEFAULT));
    if (residual.valid() && H5Sget_simple_extent_npoints(hdf5::Handle(H5Aget_space(residual.id())).id()) == 1)
        hdf5::check_read(H5Aread(residual.id(), H5T_NATIVE_DOUBLE, &outcome.relative_residual), name);
    return outcome;
}

std::optional<Outcome> from_comments(const std::string& remarks) {
    if (remarks.find(command_comment) == std::string::npos) return {};
    std::map<std::string, std::string> values;
    for (const std::string_view line : first_lines(remarks, 8)) {
        if (const std::size_t sign = line.find(" = "); sign != std::string_view::npos && sign > 2)
            values.emplace(line.substr(2, sign - 2), line.substr(sign + 3));
    }
    if (!values.contains("converged")) return {};
    Outcome outcome{values["converged"] == "1", values["reason"], NAN};
    if (values.contains("transpose")) outcome.transpose = values["transpose"];
    const std::string& residual = values["relative_residual"];
    std::from_chars(residual.data(), residual.data() + residual.size(), outcome.relative_residual);
    return outcome;
}

}  // namespace

std::optional<Outcome> stored_outcome(const StoredMatrix& matrix) {
    if (matrix.sparse) return {};
    if (matrix.format == Format::native) return from_attributes(matrix.location);
    return matrix.reader ? from_comments(matrix.reader->remarks) : std::nullopt;
}

}  // namespace krylith::io
