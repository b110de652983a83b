#pragma once

#include <string>
#include <vector>

#include "io/hdf5/handle.hpp"
#include "io/stored_matrix.hpp"

namespace krylith::io::hdf5 {

/// Whether a file is HDF5, whole or damaged.
bool has_signature(const std::string& file);

/// The matrices and vectors of an HDF5 file, as one rank sees them.
class Catalogue {
public:
    explicit Catalogue(const std::string& file);

    [[nodiscard]] bool has(const std::string& path) const;
    /// /A, or else the only matrix.
    [[nodiscard]] std::string default_matrix() const;
    /// Checks all that can be checked without reading the data. `remedy` ends the message about a missing object.
    [[nodiscard]] StoredMatrix describe(const std::string& path, const std::string& remedy = "") const;
    [[nodiscard]] std::vector<StoredMatrix> readable() const;

private:
    /// A group that looks like a sparse matrix, or a dataset of numbers outside such a group.
    struct Candidate {
        std::string path;
        bool is_matrix;
    };

    [[nodiscard]] std::vector<Candidate> candidates() const;
    [[nodiscard]] StoredMatrix describe_sparse(const Location& location, const Handle& group) const;
    [[nodiscard]] StoredMatrix describe_dense(const Location& location) const;

    std::string name_;
    Handle file_;
};

}  // namespace krylith::io::hdf5
