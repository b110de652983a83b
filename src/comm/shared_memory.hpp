#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace krylith {

/// Memory that the processes of a node can map. It is null where the system has no room for it, or forbids it.
class SharedMemory {
public:
    SharedMemory() = default;
    static SharedMemory create(std::uint64_t key, std::size_t bytes);
    static SharedMemory open(std::uint64_t key, std::size_t bytes);
    /// No process can open it after this, and it ends with its last mapping.
    static void forget(std::uint64_t key);

    [[nodiscard]] char* data() const { return mapping_.get(); }

private:
    struct Unmap {
        std::size_t bytes;
        void operator()(char* memory) const;
    };

    SharedMemory(int file, std::size_t bytes, bool is_new);

    std::unique_ptr<char, Unmap> mapping_{nullptr, Unmap{0}};
};

}  // namespace krylith
