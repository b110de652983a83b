#pragma once

// The graphs of nested dissection, and the parts into which their separators have cut them so far.

#include "device/atomics.hpp"
#include "device/bits.hpp"
#include "device/buffer.hpp"

namespace krylith::dissection {

/// A symmetric graph in device memory. A vertex may be among its own neighbours, which means nothing.
struct GraphView {
    const Index* offsets;
    const LocalIndex* neighbours;
    const LocalIndex* ties;     ///< the weights of the edges; null if all are one
    const LocalIndex* weights;  ///< the rows that each vertex stands for
    LocalIndex count;
    Index edges;

    [[nodiscard]] KRYLITH_HD LocalIndex tie(Index edge) const { return ties == nullptr ? 1 : ties[edge]; }
    [[nodiscard]] KRYLITH_HD Index degree(Index v) const { return offsets[v + 1] - offsets[v]; }
};

struct WeightedGraph {
    Buffer<Index> offsets;
    Buffer<LocalIndex> neighbours;
    Buffer<LocalIndex> ties;
    Buffer<LocalIndex> weights;

    [[nodiscard]] GraphView view() const {
        const auto count = static_cast<LocalIndex>(offsets.size() - 1);
        return {offsets.data(), neighbours.data(), ties.data(), weights.data(), count, neighbours.size()};
    }
};

/// The connected subgraphs that are still to be dissected. No edge joins two of them.
struct Parts {
    const LocalIndex* of;       ///< for each vertex; negative for one that has found its place
    const LocalIndex* weights;  ///< for each part
    LocalIndex count;
};

/// The graph whose vertices are `count` groups. A vertex whose group is negative is left out. Unless they are `sorted`,
/// neighbours come in an order that depends on the threads. Waits.
WeightedGraph contract(Device& device, const GraphView& graph, const LocalIndex* groups, LocalIndex count, bool sorted);

template <class T>
struct Fill {
    T* values;
    T value;

    KRYLITH_HD void operator()(Index i) const { values[i] = value; }
};

template <class T>
Buffer<T> filled(Device& device, Index count, T value) {
    Buffer<T> values(device, count);
    device.run(count, Fill<T>{values.data(), value});
    return values;
}

/// Two numbers that are not negative in one, which sorts by the first.
KRYLITH_HD Index pair_key(LocalIndex first, LocalIndex second) { return Index{first} << 32U | second; }
KRYLITH_HD LocalIndex first_of(Index key) { return static_cast<LocalIndex>(key >> 32U); }
KRYLITH_HD LocalIndex second_of(Index key) { return static_cast<LocalIndex>(key & 0x7fffffff); }

/// The consecutive items that one thread takes where many would otherwise meet on one counter, or where rows may be
/// long.
inline constexpr Index run_length = 16;

KRYLITH_HD Index runs_of(Index items) { return (items + run_length - 1) / run_length; }
KRYLITH_HD Index end_of_run(Index run, Index items) {
    return (run + 1) * run_length < items ? (run + 1) * run_length : items;
}

/// Adds to shared counters, once for each stretch of amounts that go to the same one.
class Tally {
public:
    KRYLITH_HD explicit Tally(LocalIndex* counters) : counters_(counters) {}
    Tally(const Tally&) = delete;
    Tally& operator=(const Tally&) = delete;
    KRYLITH_HD ~Tally() { flush(); }

    KRYLITH_HD void add(Index counter, LocalIndex amount) {
        if (counter != counter_) flush();
        counter_ = counter;
        sum_ += amount;
    }

private:
    KRYLITH_HD void flush() {
        if (sum_ != 0) add_shared(counters_ + counter_, sum_);
        sum_ = 0;
    }

    LocalIndex* counters_;
    Index counter_ = 0;
    LocalIndex sum_ = 0;
};

/// Calls visit(vertex, edge) for a run of the graph's edges.
template <class Visit>
KRYLITH_HD void visit_edges(const GraphView& graph, Index run, Visit visit) {
    const Index first = run * run_length;
    LocalIndex v = 0;
    for (LocalIndex end = graph.count; end - v > 1;) {
        const LocalIndex middle = v + (end - v) / 2;
        if (graph.offsets[middle] <= first) {
            v = middle;
        } else {
            end = middle;
        }
    }
    for (Index edge = first; edge < end_of_run(run, graph.edges); ++edge) {
        while (graph.offsets[v + 1] <= edge) ++v;
        visit(v, edge);
    }
}

}  // namespace krylith::dissection
