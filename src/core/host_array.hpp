#pragma once

#include <cstddef>
#include <new>
#include <utility>
#include <vector>

namespace krylith {

/// Host memory aligned to a cache line; large blocks ask for huge pages, which fill several times faster.
/// Throws a MachineError that names the size.
void* allocate_host(std::size_t bytes);
void release_host(void* memory) noexcept;

template <class T>
struct UninitialisedAllocator {
    using value_type = T;

    UninitialisedAllocator() = default;
    template <class U>
    explicit UninitialisedAllocator(const UninitialisedAllocator<U>& /*other*/) {}

    T* allocate(std::size_t count) { return static_cast<T*>(allocate_host(count * sizeof(T))); }
    void deallocate(T* memory, std::size_t /*count*/) { release_host(memory); }
    void construct(T* place) { ::new (place) T; }
    bool operator==(const UninitialisedAllocator&) const = default;
};

/// A vector for bulk data: `resize(n)` and the constructor from a size leave new elements unset.
template <class T>
using HostArray = std::vector<T, UninitialisedAllocator<T>>;

}  // namespace krylith
