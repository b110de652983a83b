#include "solve/mesh/vertices.hpp"

#include "core/errors.hpp"
#include "linalg/partitioner/ghosts.hpp"

namespace krylith::mesh {
namespace {

/// Gives each item the largest value that any rank has for it. None is below zero.
void spread_largest(const Workers& workers, const partitioner::Ghosts& ghosts, double* values) {
    const partitioner::Routes& routes = ghosts.routes();
    const auto arrived = workers.allocate<double>(routes.sent.size());
    partitioner::all_to_all(workers.context(), values + ghosts.owned(), routes.receive_counts, arrived.data(),
                            routes.send_counts);
    workers.device().run(arrived.size(), RaiseOwn{arrived.data(), routes.sent.data(), values});
    ghosts.fetch(values);
}

Index scanned(const Workers& workers, const Buffer<Index>& counts) {
    Index total = 0;
    workers.ranks().agree([&] { total = workers.device().scan(counts.data(), counts.size() - 1); });
    return total;
}

}  // namespace

template <class T>
PlacedGradient<T> place_vertices(const Workers& workers, const Buffer<Edge>& edges, Index vertices, bool by_first_use) {
    Device& device = workers.device();
    const Communicator& ranks = workers.ranks();
    auto offsets = workers.allocate<Index>(edges.size() + 1);
    device.run(edges.size(), CountEnds{edges.data(), offsets.data()});
    const Index count = scanned(workers, offsets);
    if (ranks.sum(count) == 0) refuse("the gradient has no entry that is not zero; was it ever filled in?");
    const auto ends = workers.allocate<Index>(count);
    LocalCsr<T> csr{std::move(offsets), workers.allocate<LocalIndex>(count), workers.allocate<T>(count)};
    device.run(edges.size(), ListEnds<T>{edges.data(), csr.offsets.data(), ends.data(), csr.values.data()});

    const partitioner::Ghosts known(workers.context(), RowPartition::even(vertices, ranks.size()), ends.data(), count);
    const auto uses = workers.zeros<Use>(known.size());
    const auto bids = workers.allocate<double>(known.size());
    const Auction auction{uses.data(), bids.data(), ranks.rank(), ranks.size(), count, by_first_use};
    device.run(count, TallyUses{known.numbering(), ends.data(), count, uses.data()});
    device.run(known.size(), PlaceBids{auction});
    spread_largest(workers, known, bids.data());

    const auto won = workers.zeros<Index>((by_first_use ? count : known.size()) + 1);
    device.run(known.size(), MarkWon{auction, won.data()});
    auto given_numbers = workers.allocate<Index>(scanned(workers, won));
    const RowPartition columns = workers.partition(given_numbers.size());
    const auto numbers = workers.allocate<double>(known.size());
    device.run(known.size(), NumberWon{auction, won.data(), columns.first(ranks.rank()), ends.data(), numbers.data(),
                                       given_numbers.data()});
    spread_largest(workers, known, numbers.data());
    device.run(count, RenumberEnds{known.numbering(), numbers.data(), ends.data(), csr.columns.data()});
    return {DistributedCsr<T>::from_global_columns(workers, workers.partition(edges.size()), columns, std::move(csr)),
            std::move(given_numbers)};
}

#define INSTANTIATE(T) template PlacedGradient<T> place_vertices(const Workers&, const Buffer<Edge>&, Index, bool);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith::mesh
