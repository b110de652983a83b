#include "linalg/partitioner/cells.hpp"

#include "linalg/partitioner/cells_kernels.hpp"

namespace krylith::partitioner {
namespace {

/// A mesh takes three to ten. Only a chain takes all, and leaves few vertices over.
constexpr int most_rounds = 64;

/// Follows the edges backwards, to the vertices that have none of their own into a cell, as a fixed row has not.
void offer_cells(const Context& context, const Graph& graph, Buffer<LocalIndex>& cells, Buffer<LocalIndex>& next) {
    const Routes& routes = graph.ghosts.routes();
    const auto offers = allocate_together<LocalIndex>(context, routes.sent.size());
    next.copy_from(cells.data());
    context.device().run(graph.vertices(), OfferCells{graph.view(), cells.data(), next.data()});
    all_to_all(context, next.data() + graph.vertices(), routes.receive_counts, offers.data(), routes.send_counts);
    context.device().run(offers.size(), TakeOffers{offers.data(), routes.sent.data(), next.data()});
    std::swap(cells, next);
    graph.ghosts.fetch(cells.data());
}

/// Cells that grow from random seeds. All is collective.
class Growth {
public:
    Growth(const Context& context, const Graph& graph, double cell_weight)
        : context_(context),
          graph_(graph),
          owners_(RowPartition::from_counts(context.ranks(), choose_seeds(cell_weight))) {
        context.device().run(graph.vertices(), PlantSeeds{seeds_before_.data(), first_cell(), cells_.data()});
    }

    /// Goes on for as long as a round gets anywhere.
    template <class Round>
    void repeat() {
        constexpr int rounds_per_wait = 3;
        Index total = 0;
        for (int round = 1; round <= most_rounds; ++round) {
            graph_.ghosts.fetch(cells_.data());
            advance<Round>();
            if (round % rounds_per_wait != 0) continue;
            const Index changes = counted();
            total += changes;
            if (100 * changes <= total) break;
        }
        context_.device().run(graph_.vertices(), DropCandidates{cells_.data()});
    }

    /// Goes on until only `few` vertices are left, or are reached in a round.
    void follow_any_edge(Index few) {
        Index left = graph_.global_vertices - owners_.global_rows();
        bool stalled = false;
        for (int round = 0; round < most_rounds && left > few; ++round) {
            graph_.ghosts.fetch(cells_.data());
            if (stalled) offer_cells(context_, graph_, cells_, next_);
            advance<JoinCells>();
            const Index before = std::exchange(left, counted());
            if (stalled && before - left <= few) break;
            stalled = stalled || before - left <= few;
        }
    }

    void smooth() {
        constexpr int turns = 4;
        for (int turn = 0; turn < turns; ++turn) {
            graph_.ghosts.fetch(cells_.data());
            context_.device().run(graph_.vertices(), SmoothCells{graph_.view(), cells_.data(), next_.data(), turn});
            std::swap(cells_, next_);
        }
    }

    [[nodiscard]] const LocalIndex* cells() const { return cells_.data(); }

    Cells finish() {
        context_.device().run(graph_.vertices(), AdoptStrays{seeds_before_.data(), first_cell(), cells_.data()});
        graph_.ghosts.fetch(cells_.data());
        return {std::move(cells_), std::move(owners_)};
    }

private:
    Index choose_seeds(double cell_weight) {
        Device& device = context_.device();
        const Index vertices = graph_.vertices();
        Index seeds = 0;
        context_.ranks().agree([&] {
            seeds_before_ = {device, vertices + 1};
            cells_ = {device, graph_.ghosts.size()};
            next_ = {device, graph_.ghosts.size()};
            count_.emplace(device);
            device.run(vertices,
                       ChooseSeeds{graph_.view(), cell_weight, scramble(graph_.global_vertices), seeds_before_.data()});
            seeds = device.scan(seeds_before_.data(), vertices);
        });
        return seeds;
    }

    template <class Round>
    void advance() {
        context_.device().run(graph_.vertices(), Round{graph_.view(), cells_.data(), next_.data()}, count_->data());
        std::swap(cells_, next_);
    }

    [[nodiscard]] Index counted() const { return context_.ranks().sum(static_cast<Index>(count_->get())); }
    [[nodiscard]] Index first_cell() const { return owners_.first(context_.ranks().rank()); }

    const Context& context_;
    const Graph& graph_;
    Buffer<Index> seeds_before_;
    Buffer<LocalIndex> cells_;
    Buffer<LocalIndex> next_;
    std::optional<Cell<double>> count_;
    RowPartition owners_;  ///< comes last, since choose_seeds sets the others
};

/// For each cell, the links of its vertices.
struct Links {
    Buffer<Index> offsets;
    Buffer<std::uint64_t> links;
    Index owned = 0;  ///< the links of this rank's cells, which come first
};

/// Each rank lists the links of its vertices, and sends those of other ranks' cells there.
Links collect_links(const Context& context, const Graph& graph, const LocalIndex* cells, const Ghosts& members) {
    const Communicator& ranks = context.ranks();
    Device& device = context.device();
    const Routes& routes = members.routes();
    const Index runs = routes.sent.size();
    Links result;
    Buffer<Index> places;
    Buffer<Index> run_offsets;
    Buffer<Index> run_places;
    ranks.agree([&] {
        result.offsets = Buffer<Index>::zeros(device, members.size() + 1);
        places = {device, graph.vertices()};
        run_offsets = {device, runs + 1};
        run_places = {device, runs};
    });
    Index* offsets = result.offsets.data();
    ListLinks list{graph.view(), cells, members.numbering(), offsets, places.data(), nullptr};
    device.run(graph.vertices(), list);
    all_to_all(context, offsets + members.owned(), routes.receive_counts, run_offsets.data(), routes.send_counts);
    device.run(runs, PlaceRuns{routes.sent.data(), run_offsets.data(), offsets, run_places.data()});

    Buffer<std::uint64_t> arrived;
    std::vector<Index> outgoing;
    std::vector<Index> incoming;
    ranks.agree([&] {
        result.links = {device, device.scan(offsets, members.size())};
        list.links = result.links.data();
        device.run(graph.vertices(), list);
        places = {};
        arrived = {device, device.scan(run_offsets.data(), runs)};
        outgoing = sums_of_runs(device, offsets + members.owned(), routes.receive_counts);
        incoming = sums_of_runs(device, run_offsets.data(), routes.send_counts);
    });
    result.owned = result.links.size();
    for (const Index count : outgoing) result.owned -= count;
    all_to_all(context, result.links.data() + result.owned, outgoing, arrived.data(), incoming);
    device.run(runs, CopyRuns{routes.sent.data(), run_offsets.data(), arrived.data(), offsets, run_places.data(),
                              result.links.data()});
    return result;
}

}  // namespace

Cells grow_cells(const Context& context, const Graph& graph, double cell_weight) {
    const Device::Phase phase(context.device(), "grow cells");
    Growth growth(context, graph, cell_weight);
    growth.follow_any_edge(graph.global_vertices / 4096);
    return growth.finish();
}

Cells grow_compact_cells(const Context& context, Graph& graph, double cell_weight) {
    Growth growth(context, graph, cell_weight);
    // A rank without edges has no ties either way.
    const bool weighted = context.ranks().any(graph.ties.size() > 0);
    if (weighted) {
        growth.repeat<FollowStrongTies>();
    } else {
        growth.repeat<CloseCycles>();
    }
    growth.follow_any_edge(graph.global_vertices / 65536);
    if (weighted) growth.smooth();
    context.device().run(graph.vertices(),
                         IsolateStrays{graph.offsets.data(), graph.neighbours.data(), growth.cells()});
    return growth.finish();
}

Contraction contract(const Context& context, const Graph& graph, const Cells& grown, Index most_edges) {
    Device& device = context.device();
    const Device::Phase phase(device, "contract");
    const Buffer<LocalIndex>& cells = grown.numbers;
    const RowPartition& owners = grown.owners;
    Membership membership{Ghosts(context, owners, cells.data(), graph.vertices()), {}};
    Links links = collect_links(context, graph, cells.data(), membership.cells);

    const Index count = membership.cells.owned();
    Buffer<Index> offsets;
    Buffer<LocalIndex> neighbours;
    Buffer<LocalIndex> ties;
    Buffer<LocalIndex> weights;
    context.ranks().agree([&] {
        device.sort_segments(links.links.data(), links.owned, links.offsets.data(), count);
        offsets = {device, count + 1};
        weights = {device, count};
        MergeLinks merge{most_edges,
                         links.offsets.data(),
                         links.links.data(),
                         membership.cells.first(),
                         offsets.data(),
                         weights.data(),
                         nullptr,
                         nullptr};
        device.run(count, merge);
        neighbours = {device, device.scan(offsets.data(), count)};
        ties = {device, neighbours.size()};
        merge.neighbours = neighbours.data();
        merge.ties = ties.data();
        if (neighbours.size() > 0) device.run(count, merge);
        links = {};
        membership.cell_of = {device, graph.vertices()};
        membership.cell_of.copy_from(cells.data());
        device.run(graph.vertices(), Localise{membership.cells.numbering(), membership.cell_of.data()});
    });
    Ghosts ghosts(context, owners, neighbours.data(), neighbours.size());
    device.run(neighbours.size(), Localise{ghosts.numbering(), neighbours.data()});
    return {{owners.global_rows(), std::move(ghosts), std::move(offsets), std::move(neighbours), std::move(ties),
             std::move(weights)},
            std::move(membership)};
}

}  // namespace krylith::partitioner
