#pragma once

// Leaving room on a GPU to others.

#include <algorithm>

#include "device/device.hpp"

namespace krylith {

namespace cuda {
void release_spare_memory(Device& gpu, std::size_t kept_bytes);
}

/// NVIDIA's libraries allocate in the midst of collective work, where ranks cannot agree on a failure. So much is left
/// to them.
inline constexpr std::size_t bytes_for_libraries = std::size_t{1} << 30U;

/// What matrices may take.
inline std::size_t room_for_matrices(const Device& device) {
    const std::size_t free = device.free_bytes();
    return free - std::min(free, std::max(free / 10, device.works_in_host_memory() ? 0 : bytes_for_libraries));
}

/// A GPU keeps released memory for its next allocations. This gives what exceeds `kept_bytes` to other processes.
/// Waits.
inline void release_spare_memory([[maybe_unused]] Device& device, [[maybe_unused]] std::size_t kept_bytes) {
    if constexpr (with_cuda) {
        if (device.queue() != nullptr) cuda::release_spare_memory(device, kept_bytes);
    }
}

}  // namespace krylith
