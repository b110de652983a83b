#include "core/host_memory.hpp"

#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>

namespace krylith {
namespace {

namespace fs = std::filesystem;

double in_bytes(double pages) { return pages * static_cast<double>(sysconf(_SC_PAGESIZE)); }

/// A group is bound by its ancestors too, and schedulers set the limit on one of those.
void tighten(MemoryLimit& limit, const fs::path& root, const fs::path& group, const char* file) {
    for (fs::path level = group.relative_path();; level = level.parent_path()) {
        double bytes = 0;
        struct stat folder {};
        if (std::ifstream(root / level / file) >> bytes && bytes <= limit.bytes &&
            stat((root / level).c_str(), &folder) == 0) {
            limit = {limit.kind, bytes, folder.st_ino};
        }
        if (level.empty()) return;
    }
}

MemoryLimit control_group_limit() {
    MemoryLimit limit{MemoryLimit::control_group, HUGE_VAL, 0};
    std::ifstream groups("/proc/self/cgroup");
    std::string number;
    std::string controllers;
    std::string group;
    while (std::getline(groups, number, ':') && std::getline(groups, controllers, ':') && std::getline(groups, group)) {
        if (controllers.empty()) tighten(limit, "/sys/fs/cgroup", group, "memory.max");
        if (controllers == "memory") tighten(limit, "/sys/fs/cgroup/memory", group, "memory.limit_in_bytes");
    }
    return limit;
}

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

const char* MemoryLimit::origin() const {
    return kind == installed       ? "installed"
           : kind == control_group ? "allowed by the job's control group"
                                   : "left by ulimit";
}

double bytes_left_by_ulimit() {
    const auto left = [](auto resource, int field_in_statm) {
        rlimit limit{};
        if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return HUGE_VAL;
        std::ifstream sizes("/proc/self/statm");
        double pages = 0;
        for (int field = 0; field <= field_in_statm; ++field) sizes >> pages;
        return std::max(0.0, static_cast<double>(limit.rlim_cur) - in_bytes(pages));
    };
    return std::min(left(RLIMIT_AS, 0), left(RLIMIT_DATA, 5));
}

std::vector<MemoryLimit> memory_limits() {
    return {{MemoryLimit::installed, in_bytes(static_cast<double>(sysconf(_SC_PHYS_PAGES))), 0},
            control_group_limit(),
            {MemoryLimit::process, bytes_left_by_ulimit(), static_cast<std::uint64_t>(getpid())}};
}

double free_host_bytes() {
    const double resident = bytes_in("/proc/self/status", "VmRSS:").value_or(0);
    double bytes = bytes_in("/proc/meminfo", "MemAvailable:").value_or(HUGE_VAL);
    for (const MemoryLimit& limit : memory_limits()) {
        bytes = std::min(bytes, limit.bytes - (limit.kind == MemoryLimit::control_group ? resident : 0));
    }
    return std::max(bytes, 0.0);
}

}  // namespace krylith
