#include "linalg/dissection/components.hpp"

#include "linalg/dissection/components_kernels.hpp"

namespace krylith::dissection {

Components find_components(Device& device, const GraphView& graph, const LocalIndex* part_of,
                           const std::int8_t* sides) {
    Components components{{device, graph.count}, {}};
    LocalIndex* roots = components.of.data();
    const Buffer<LocalIndex> parents(device, graph.count);
    const Buffer<Index> numbers(device, Index{graph.count} + 1);
    device.run(graph.count, StartForest{graph, part_of, sides, parents.data()});
    device.run(graph.count, FindRoots{parents.data(), roots, numbers.data()});
    device.run(graph.count, UniteTrees{graph, roots, parents.data()});
    device.run(graph.count, FindRoots{parents.data(), roots, numbers.data()});
    const Index count = device.scan(numbers.data(), graph.count);
    if (count == 0) return components;

    const auto measures = Buffer<LocalIndex>::zeros(device, 3 * count);
    device.run(runs_of(graph.count), MeasureComponents{graph, part_of, numbers.data(), roots, measures.data(),
                                                       measures.data() + count, measures.data() + 2 * count});
    const std::vector<LocalIndex> host = measures.download();
    components.list.reserve(count);
    for (Index c = 0; c < count; ++c) components.list.push_back({host[c], host[count + c], host[2 * count + c]});
    return components;
}

}  // namespace krylith::dissection
