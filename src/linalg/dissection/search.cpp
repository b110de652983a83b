#include "linalg/dissection/search.hpp"

#include "linalg/dissection/search_kernels.hpp"

namespace krylith::dissection {

void search(Device& device, const GraphView& graph, const Parts& parts, Buffer<std::uint32_t> sources, int farthest,
            const Distances& distances) {
    constexpr int levels_between_waits = 16;
    auto next = Buffer<std::uint32_t>::zeros(device, graph.count);
    const auto seen = Buffer<std::uint32_t>::zeros(device, graph.count);
    for (int level = 0; level <= farthest; ++level) {
        SpreadSearches spread{graph,       parts.of,  sources.data(), level < farthest ? next.data() : nullptr,
                              seen.data(), distances, level,          nullptr};
        if ((level + 1) % levels_between_waits != 0) {
            device.run(graph.count, spread);
        } else {
            const Cell<int> alive(device);
            spread.alive = alive.data();
            device.run(graph.count, spread);
            if (alive.get() == 0) return;
        }
        std::swap(sources, next);
    }
}

}  // namespace krylith::dissection
