#pragma once

#include "api/session.hpp"
#include "core/host_blocks.hpp"
#include "solve/mesh/given_mesh.hpp"

namespace krylith {

/// A copy of the caller's coordinates and gradient. It is on the host, since a later `setup` may move to another GPU.
/// Only `checked` is collective, so a fault waits for it.
class KeptMesh {
public:
    void keep_coordinates(const Session& session, std::span<const double> points, int dimensions);
    template <class I>
    void keep_gradient(const Session& session, const CsrRows<double, I>& rows, Index vertices);
    void mark_as_taken() { is_new_ = false; }

    /// For a matrix of which this rank has `rows`. It refers to the copy.
    [[nodiscard]] GivenMesh checked(const Communicator& ranks, Index rows) const;

private:
    struct Coordinates {
        HostArray<double> points{};
        int dimensions = 0;
        std::exception_ptr fault{};
    };
    struct Gradient {
        CsrBlock<double> rows{};  ///< with the caller's base
        int base = 0;
        bool given = false;
        std::exception_ptr fault{};
    };

    Coordinates coordinates_;
    Gradient gradient_;
    bool is_new_ = false;
};

}  // namespace krylith
