#include "precond/direct/fill.hpp"

#include <algorithm>
#include <numeric>
#include <vector>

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

}  // namespace krylith
