#include "core/host_array.hpp"

#include <sys/mman.h>

#include <cstdlib>

#include "core/errors.hpp"

namespace krylith {

void* allocate_host(std::size_t bytes) {
    constexpr std::size_t cache_line = 64;
    constexpr std::size_t huge_page = std::size_t{2} << 20U;
    const bool large = bytes >= 2 * huge_page;
    void* memory = nullptr;
    if (posix_memalign(&memory, large ? huge_page : cache_line, bytes) != 0) {
        fail("out of host memory: {:.3g} GB more were needed; use more nodes", static_cast<double>(bytes) / 1e9);
    }
    if (large) madvise(memory, bytes, MADV_HUGEPAGE);
    return memory;
}

void release_host(void* memory) noexcept { std::free(memory); }

}  // namespace krylith
