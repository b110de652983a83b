#include "comm/shared_memory.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <string>

namespace krylith {
namespace {

std::string segment_name(std::uint64_t key) { return fmt::format("/krylith-{:016x}", key); }

}  // namespace

SharedMemory SharedMemory::create(std::uint64_t key, std::size_t bytes) {
    return {shm_open(segment_name(key).c_str(), O_RDWR | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR), bytes, true};
}

SharedMemory SharedMemory::open(std::uint64_t key, std::size_t bytes) {
    return {shm_open(segment_name(key).c_str(), O_RDWR, 0), bytes, false};
}

void SharedMemory::forget(std::uint64_t key) { shm_unlink(segment_name(key).c_str()); }

// The pages are reserved at once, since one that is lacking when it is touched would kill the process.
SharedMemory::SharedMemory(int file, std::size_t bytes, bool is_new) {
    if (file < 0) return;
    if (!is_new || posix_fallocate(file, 0, static_cast<off_t>(bytes)) == 0) {
        void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        if (memory != MAP_FAILED) mapping_ = {static_cast<char*>(memory), Unmap{bytes}};
    }
    close(file);
}

void SharedMemory::Unmap::operator()(char* memory) const { munmap(memory, bytes); }

}  // namespace krylith
