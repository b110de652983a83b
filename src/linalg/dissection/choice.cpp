// Of two separators of about the same cost, the better is the one that shares out the earlier separators around its
// part more evenly, since they are in the fronts of all that is eliminated next to them.

#include "linalg/dissection/choice_kernels.hpp"
#include "linalg/dissection/cuts.hpp"

namespace krylith::dissection {

Cuts best_tries(Device& device, const GraphView& graph, const Parts& parts, const Cuts& cuts) {
    const auto weights = Buffer<LocalIndex>::zeros(device, 2 * cuts.costs.size());
    const auto borders = Buffer<LocalIndex>::zeros(device, 2 * cuts.costs.size());
    device.run(cuts.tries * runs_of(graph.count), WeighSides{graph, parts, cuts.sides.data(), weights.data()});
    device.run(cuts.sides.size(), WeighBorders{graph, parts, cuts.sides.data(), borders.data()});

    Cuts best(device, graph, parts, 1);
    const Buffer<LocalIndex> chosen(device, parts.count);
    device.run(parts.count, ChooseTries{parts, cuts.tries, cuts.costs.data(), weights.data(), borders.data(),
                                        chosen.data(), best.costs.data()});
    device.run(graph.count, KeepTries{graph, parts.of, chosen.data(), cuts.sides.data(), best.sides.data()});
    return best;
}

}  // namespace krylith::dissection
