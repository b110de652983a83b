#include "precond/direct/fill.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <numeric>
#include <string>

namespace krylith {
namespace {

/// Calls link(earlier, later) for the edges of a graph that fills in like A + Aᵀ or AᵀA. A row's clique in
/// AᵀA is stood for by the edges from its first column, whose elimination makes the rest.
template <class Link>
void for_each_edge(Pattern a, std::span<const int> place, Pivots pivots, const Link& link) {
    for (int row = 0; row < a.rows(); ++row) {
        const auto columns = a.columns.subspan(a.offsets[row], a.offsets[row + 1] - a.offsets[row]);
        int hub = place[row];
        if (pivots == Pivots::anywhere) {
            for (const int column : columns) hub = std::min(hub, place[column]);
        }
        for (const int column : columns) link(std::min(hub, place[column]), std::max(hub, place[column]));
    }
}

/// The number after the word `key`, or the first of the file without one. Infinite if there is none.
double number_in(const std::string& path, const std::string& key = {}) {
    std::ifstream file(path);
    for (std::string word; word != key && file >> word;) {
    }
    double number = 0;
    return file >> number ? number : HUGE_VAL;
}

/// The tightest limit of the control groups around this process, which is how schedulers ration memory.
double job_limit() {
    double limit = HUGE_VAL;
    std::ifstream groups("/proc/self/cgroup");
    for (std::string line; std::getline(groups, line);) {
        const bool unified = line.starts_with("0::");
        if (!unified && line.find(":memory:") == std::string::npos) continue;
        for (std::string group = line.substr(line.find('/')) + "/"; !group.empty();) {
            group.erase(group.rfind('/'));
            limit = std::min(limit, number_in(unified ? "/sys/fs/cgroup" + group + "/memory.max"
                                                      : "/sys/fs/cgroup/memory" + group + "/memory.limit_in_bytes"));
        }
    }
    return limit;
}

}  // namespace

// Row i of a Cholesky factor is the part of the elimination tree between i and its earlier neighbours (Liu, 1990).
Index factor_entries(Pattern a, std::span<const int> place, Pivots pivots, Index enough) {
    const int n = a.rows();
    std::vector<Index> starts(n + 2, 0);
    for_each_edge(a, place, pivots, [&](int /*earlier*/, int later) { ++starts[later + 2]; });
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    std::vector<int> neighbours(starts.back());
    for_each_edge(a, place, pivots, [&](int earlier, int later) { neighbours[starts[later + 1]++] = earlier; });

    std::vector<int> parent(n, -1);
    std::vector<int> seen_by(n, -1);
    Index entries = n;
    for (int i = 0; i < n && entries <= enough; ++i) {
        seen_by[i] = i;
        for (Index k = starts[i]; k < starts[i + 1]; ++k) {
            for (int j = neighbours[k]; seen_by[j] != i; j = parent[j]) {
                seen_by[j] = i;
                if (parent[j] < 0) parent[j] = i;
                entries += 2;
            }
        }
    }
    return entries;
}

double free_host_bytes() {
    const auto own = [](const char* key) {
        const double kilobytes = number_in("/proc/self/status", key);
        return std::isfinite(kilobytes) ? 1024 * kilobytes : 0;
    };
    const double installed = static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
    double bytes =
        std::min({installed, 1024 * number_in("/proc/meminfo", "MemAvailable:"), job_limit() - own("VmRSS:")});
    if (rlimit limit{}; getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
        bytes = std::min(bytes, static_cast<double>(limit.rlim_cur) - own("VmSize:"));
    }
    return std::max(bytes, 0.0);
}

}  // namespace krylith
