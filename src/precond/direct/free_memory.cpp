#include "precond/direct/free_memory.hpp"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <optional>
#include <string>

#include "core/host_memory.hpp"

namespace krylith {
namespace {

/// From a file of lines such as "VmRSS: 1234 kB".
std::optional<double> bytes_in(const char* path, const char* key) {
    std::ifstream file(path);
    double kilobytes = 0;
    for (std::string word; file >> word;) {
        if (word == key && file >> kilobytes) return 1024 * kilobytes;
    }
    return {};
}

}  // namespace

double free_host_bytes() {
    const double resident = bytes_in("/proc/self/status", "VmRSS:").value_or(0);
    double bytes = bytes_in("/proc/meminfo", "MemAvailable:").value_or(HUGE_VAL);
    for (const MemoryLimit& limit : memory_limits()) {
        bytes = std::min(bytes, limit.bytes - (limit.kind == MemoryLimit::control_group ? resident : 0));
    }
    return std::max(bytes, 0.0);
}

}  // namespace krylith
