#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <string>
#include <utility>

#include "core/errors.hpp"
#include "core/types.hpp"

namespace krylith::io {

/// Owns a POSIX file descriptor, or the -1 of a failed call.
class Descriptor {
public:
    explicit Descriptor(int number) : number_(number) {}
    Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
    Descriptor& operator=(Descriptor&&) = delete;
    ~Descriptor() {
        if (number_ >= 0) close(number_);
    }

    static Descriptor for_reading(const std::string& path) {
        Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
        if (!file) refuse("cannot read {}: {}", path, std::strerror(errno));
        return file;
    }

    explicit operator bool() const { return number_ >= 0; }
    [[nodiscard]] int number() const { return number_; }
    int release() { return std::exchange(number_, -1); }

    [[nodiscard]] Index size() const {
        struct stat status {};
        return fstat(number_, &status) == 0 ? status.st_size : 0;
    }

private:
    int number_;
};

/// 0, or the number of the system's error; -1 if the file ends early.
inline int read_bytes(int descriptor, Index offset, Index bytes, void* destination) {
    auto* next = static_cast<char*>(destination);
    while (bytes > 0) {
        const ssize_t count = pread(descriptor, next, bytes, offset);
        if (count == 0) return -1;
        if (count < 0 && errno == EINTR) continue;
        if (count < 0) return errno;
        next += count;
        offset += count;
        bytes -= count;
    }
    return 0;
}

/// Refuses the object `name` unless `read_bytes` gave 0.
inline void require_read(int fault, const std::string& name) {
    if (fault != 0) refuse("cannot read {}: {}", name, fault < 0 ? "the file is cut short" : std::strerror(fault));
}

}  // namespace krylith::io
