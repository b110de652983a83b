#pragma once

#include <memory>

#include "device/device.hpp"

namespace krylith {

/// Keeps host memory pinned while it lives.
using Pinning = std::shared_ptr<void>;

namespace cuda {
Pinning pin(void* memory, std::size_t bytes);
}

/// Lets a GPU copy from and to this memory directly. If it cannot be pinned, transfers are only slower.
inline Pinning pin([[maybe_unused]] const Device& device, [[maybe_unused]] void* memory,
                   [[maybe_unused]] std::size_t bytes) {
    if constexpr (with_cuda) {
        if (device.queue() != nullptr) return cuda::pin(memory, bytes);
    }
    return {};
}

}  // namespace krylith
