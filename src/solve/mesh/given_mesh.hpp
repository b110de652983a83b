#pragma once

#include <optional>
#include <string>

#include "linalg/csr/local_csr.hpp"

namespace krylith {

/// What the user has told of the mesh, in host memory and in their order. Each rank has a consecutive share of the
/// nodes and one of the gradient's rows, of any length. The numbers are the same on all.
struct GivenMesh {
    static constexpr int most_dimensions = 3;

    struct Gradient {
        std::span<const Index> offsets;
        std::span<const Index> columns;
        std::span<const double> values;
        int base = 0;
        Index vertices = 0;

        /// Collective. Checks the offsets and the lengths.
        [[nodiscard]] DeviceCsr<double> upload(const Context& context) const;
    };

    std::span<const double> coordinates{};  ///< of each node in turn
    int dimensions = 0;                     ///< 0 without coordinates
    Index nodes = 0;                        ///< on all ranks
    std::optional<Gradient> gradient{};
    bool is_new = false;  ///< since the last set-up

    [[nodiscard]] bool empty() const { return dimensions == 0 && !gradient; }
};

/// Both refuse an array of that name whose shape does not go with a matrix of that many rows, or with the `vertices`
/// of its gradient. There is at least one node.
void check_gradient_shape(const std::string& name, Index edges, Index vertices, Index rows);
void check_node_count(const std::string& name, Index nodes, Index rows, std::optional<Index> vertices);

}  // namespace krylith
