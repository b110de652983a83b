#pragma once

#include <cstdint>
#include <vector>

namespace krylith {

/// A bound on the host memory of this process.
struct MemoryLimit {
    enum Kind : int { installed, control_group, process };

    Kind kind;
    double bytes;
    /// Processes on one node whose limits agree in kind and owner draw on the same bytes.
    std::uint64_t owner;

    /// Such as "installed", to follow a number of bytes.
    [[nodiscard]] const char* origin() const;
};

/// Infinite, and quick, where there is no such limit.
double bytes_left_by_ulimit();

/// One of each kind, with infinite bytes where there is none. That of the process is what `ulimit` has left.
std::vector<MemoryLimit> memory_limits();

/// What this process may still allocate, within the limits of its node and its job.
double free_host_bytes();

}  // namespace krylith
