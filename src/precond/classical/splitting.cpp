#include "precond/classical/splitting.hpp"

#include "precond/classical/splitting_kernels.hpp"

namespace krylith::classical {

Selection split(const DistributedCsr<double>& graph, double least_weight, const double* shares, const int* dependants) {
    constexpr int rounds_between_looks = 4;
    const Workers& workers = graph.workers;
    Device& device = workers.device();
    const Device::Phase phase(device, "split");
    const RowRange rows = graph.rows();
    const Index columns = rows.count + std::ssize(graph.columns.halo.ghost_columns);
    auto states = workers.allocate<State>(columns);
    auto next = workers.allocate<State>(columns);
    const auto undecided = workers.allocate<double>(1);
    GhostExchange ghosts = graph.exchange();
    device.run(rows.count, DrawPriorities{graph.view().offsets, shares, dependants, rows.first, states.data()});
    do {
        for (int round = 0; round < rounds_between_looks; ++round) {
            ghosts.refresh(states.data());
            device.run(rows.count, Decide{graph.view(), least_weight, states.data(), next.data()}, undecided.data());
            std::swap(states, next);
        }
    } while (workers.ranks().any(undecided.download()[0] > 0));
    auto marks = workers.allocate<Index>(rows.count + 1);
    device.run(rows.count, MarkCoarse{states.data(), marks.data()});
    return Selection::of(workers, std::move(marks));
}

}  // namespace krylith::classical
