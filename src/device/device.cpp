#include "device/device.hpp"

#include <algorithm>

namespace krylith {

void* Device::allocate(std::size_t bytes) {
    if (bytes == 0) return nullptr;
    void* memory = allocate_bytes(bytes);
    ++allocations_;
    bytes_ += bytes;
    peak_bytes_ = std::max(peak_bytes_, bytes_);
    return memory;
}

void Device::release(void* memory, std::size_t bytes) noexcept {
    if (memory == nullptr) return;
    release_bytes(memory);
    bytes_ -= bytes;
}

}  // namespace krylith
