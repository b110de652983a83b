#pragma once

// The files that help a preconditioner, on their way to a Solver or an Eigensolver. All is collective.

#include <krylith/matrix.hpp>
#include <map>

#include "core/errors.hpp"
#include "linalg/operator.hpp"
#include "mesh_input.hpp"
#include "solve/public_scalar.hpp"

namespace krylith::app {

/// `own`, then the flags that name them.
inline std::vector<Flag> with_hint_flags(std::vector<Flag> own) {
    own.insert(
        own.end(),
        {{"near-null", "FILE:/PATH", "vectors that A nearly annihilates, such as rigid motions, for amg"},
         {"fields", "FILE:/PATH", "the field of each unknown, counted from 0, such as velocity and pressure"},
         {"coordinates", "FILE:/PATH", "a row for each node of a solid, or for each column of the gradient"},
         {"gradient", "FILE:/PATH", "the discrete gradient of edge elements: edges by vertices, with -1 and +1"}});
    return own;
}

/// The options that name a file and bear on how a run goes, for --save-config.
inline std::map<std::string, std::string> named_files(const Job& job, const Report& report) {
    std::map<std::string, std::string> files;
    if (report.partition == "given") files["partition"] = job.arguments.text("partition");
    if (named_file(job.arguments, "null-space")) files["null-space"] = job.arguments.text("null-space");
    for (const char* option : {"near-null", "fields", "coordinates", "gradient", "precond-matrix", "mass"}) {
        if (job.arguments.has(option)) files[option] = job.arguments.text(option);
    }
    return files;
}

/// Without columns if the user named none.
template <class T>
DenseBlock<T> read_known(const Job& job, const std::optional<io::StoredMatrix>& stored, RowRange rows) {
    constexpr Index most = 1000;
    if (!stored) return {};
    if (stored->columns > most)
        refuse("{} has {} columns, and the limit is {}", stored->location.name(), stored->columns, most);
    return io::read_rows<T>(job.ranks, *stored, rows.first, rows.count);
}

struct StoredHints {
    /// For a matrix of that many rows.
    StoredHints(const Job& job, Index rows)
        : near_null(find_optional_vectors(job, "near-null", "/near_null", rows)),
          fields(find_optional_vectors(job, "fields", "/fields", rows)),
          mesh(find_mesh(job, rows)) {}

    [[nodiscard]] bool complex() const { return near_null && near_null->complex; }

    template <class T>
    void give(const Job& job, RowRange rows, auto& solver) const {
        const DenseBlock<T> vectors = read_known<T>(job, near_null, rows);
        solver.set_near_null(as_public(vectors.values), static_cast<int>(vectors.columns));
        if (fields) solver.set_fields(as_labels(read_known<T>(job, fields, rows)));
        if (mesh.coordinates) {
            const Coordinates coordinates = read_coordinates(job, *mesh.coordinates);
            solver.set_coordinates(coordinates.points, coordinates.dimensions);
        }
        if (mesh.gradient) {
            const CsrBlock<double> gradient = read_gradient(job, *mesh.gradient);
            solver.set_gradient(CsrRows<double>{gradient.offsets, gradient.columns, gradient.values},
                                mesh.gradient->columns);
        }
    }

    std::optional<io::StoredMatrix> near_null;
    std::optional<io::StoredMatrix> fields;
    StoredMesh mesh;

private:
    /// What is no whole number becomes -1, which the solver refuses.
    template <class T>
    static std::vector<int> as_labels(const DenseBlock<T>& given) {
        if (given.columns > 1) refuse("--fields has {} columns, but takes one number for each unknown", given.columns);
        std::vector<int> labels(given.rows);
        std::ranges::transform(given.values, labels.begin(), [](T value) {
            return value == T{std::floor(real(value))} && magnitude(value) < 1e9 ? static_cast<int>(real(value)) : -1;
        });
        return labels;
    }
};

}  // namespace krylith::app
