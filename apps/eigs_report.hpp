#pragma once

// An EigenReport in the three forms that users get.

#include <krylith/eigensolver.hpp>
#include <nlohmann/json_fwd.hpp>

#include "io/array_file.hpp"
#include "io/output.hpp"

namespace krylith::app {

struct EigenResult {
    EigenReport found;
    std::string which;
    bool hermitian = false;
    bool has_mass = false;

    /// Collective. All datasets but the eigenvectors.
    void write(io::OutputFile& file) const;
    /// The eigenvalues alone.
    void write(io::ArrayFile& file, const Communicator& ranks) const;
    [[nodiscard]] io::Outcome outcome() const;
    /// The keys that `basis` does not have.
    [[nodiscard]] nlohmann::ordered_json to_json() const;
    /// `seconds` are the report's.
    [[nodiscard]] std::string summary(const nlohmann::ordered_json& seconds) const;
};

}  // namespace krylith::app
