#include "precond/solid/embedding.hpp"

#include "linalg/distributed/make_rows.hpp"
#include "precond/solid/embedding_kernels.hpp"

namespace krylith::solid {

template <class T>
std::optional<Embedding<T>> Embedding<T>::of(const DistributedCsr<T>& a, const NodeLayout& layout) {
    const Workers& workers = a.workers;
    const Index rows = a.rows().count;
    const Unknown* own = layout.unknowns.data();
    if (layout.size == 1 || workers.reduce(rows, CountStrays{own, layout.size, rows}) == 0) return {};

    const Device::Phase phase(workers.device(), "embedding");
    const DistributedCsr<double> to_nodes = make_rows<double>(
        workers, a.row_partition, RowPartition::even(layout.node_limit, workers.ranks().size()), RowsToNodes{own});
    const DistributedCsr<double> mates = product(to_nodes, transposed(to_nodes));
    GhostExchange exchange = mates.exchange();
    const Buffer<Unknown> unknowns = exchange.extended(own);
    const auto leaders = workers.allocate<LocalIndex>(rows);
    auto leads = workers.allocate<Index>(rows + 1);
    workers.device().run(rows, FindLeaders{mates.view(), unknowns.data(), leaders.data(), leads.data()});
    const Selection nodes = Selection::of(workers, std::move(leads));
    const Buffer<LocalIndex> numbers = exchange.extended(nodes.numbers.data());
    DistributedCsr<T> back =
        make_rows<T>(workers, a.row_partition, workers.partition(nodes.members.size() * layout.size),
                     EmbeddingRows<T>{own, leaders.data(), numbers.data(), layout.size});
    DistributedCsr<T> there = transposed(back);
    return Embedding{std::move(back), std::move(there)};
}

template <class T>
template <class X>
void Embedding<T>::carry(const X* from, X* to) const {
    const Buffer<X> all = there.exchange().extended(from);
    there.workers.device().run(there.rows().count,
                               TakeByColumn<X>{there.view().offsets, there.view().columns, all.data(), to});
}

#define INSTANTIATE(T)            \
    template struct Embedding<T>; \
    template void Embedding<T>::carry(const T*, T*) const;
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)
template void Embedding<ComplexDouble>::carry(const double*, double*) const;

}  // namespace krylith::solid
