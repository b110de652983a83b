#pragma once

#include <cstring>

#include "device/cpu/launch.hpp"

namespace krylith::cpu {

inline void parallel_copy(Threads threads, void* to, const void* from, std::size_t bytes) {
    Pieces(static_cast<Index>(bytes), Index{1} << 18).visit(threads, [&](int /*piece*/, Index first, Index end) {
        std::memcpy(static_cast<char*>(to) + first, static_cast<const char*>(from) + first, end - first);
    });
}

}  // namespace krylith::cpu
