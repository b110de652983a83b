#pragma once

#include "core/types.hpp"

namespace krylith {

/// Into the cache that all multiprocessors of a GPU share. A CPU does nothing.
KRYLITH_HD void prefetch([[maybe_unused]] const void* address) {
#ifdef __CUDA_ARCH__
    asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
#endif
}

}  // namespace krylith
