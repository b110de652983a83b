#include "precond/solid/recognise.hpp"

#include "precond/solid/evidence.hpp"
#include "precond/solid/motions.hpp"
#include "precond/solid/nodes.hpp"

namespace krylith {

template <Scalar T>
ElementTraits recognise_elements(const SparseMatrix<T>& a, const LocalIndex* given_rows, const Scaling& scaling) {
    using namespace solid;
    constexpr Index samples = 256;
    const Workers workers(a.context());
    Device& device = workers.device();
    const Device::Phase phase(device, "recognise elements");
    const RowRange range = a.range();
    if (range.global > std::numeric_limits<LocalIndex>::max()) return {};
    const HaloPlan& halo = a.distribution().halo;
    const Index columns = range.count + std::ssize(halo.ghost_columns);
    GhostExchange exchange(workers, halo, range.count);
    const auto numbers = workers.allocate<LocalIndex>(columns);
    device.run(range.count, NumberRows{given_rows, range.first, numbers.data()});
    exchange.refresh(numbers.data());
    Buffer<double> units;
    if (workers.ranks().any(scaling.columns != nullptr)) {
        units = workers.allocate<double>(columns);
        device.run(range.count, InvertScaling{scaling.columns, units.data()});
        exchange.refresh(units.data());
    }

    const SellRows<T> rows{a.local().pattern().stored_rows(), a.local().values()};
    const OrderEvidence regular = try_orders(workers, rows, range, numbers.data(), units.data(), samples);
    const auto near = workers.reduce(share_of_sample(range, samples) * CompareWithNeighbours<T>::lanes,
                                     CompareWithNeighbours<T>{rows, range.count, numbers.data()});
    // Where some unknowns have been removed, a node's rows still follow one another.
    const bool uneven = !regular.order && near.like_next > 0.35 * near.coupled;
    const int size = regular.order ? regular.order->size : uneven ? 3 : 1;
    ElementTraits found{.nodal = regular.order || uneven,
                        .elastic = regular.elastic,
                        .high_order = near.covers > 1.15 * size * near.coupled};
    if (found.nodal || found.high_order || regular.apart) return found;

    // If the zeros of its blocks are gone too, a sample gives only a suspicion, and the whole matrix has to tell.
    const auto steps = workers.reduce(share_of_sample(range, samples), CompareWithNextRows<T>{rows, range.count});
    if (steps.stepped <= 0.7 * steps.tried) return found;
    const auto csr = DistributedCsr<T>::of(a);
    found.elastic = found.nodal = find_nodes<T>(csr, {.given_rows = given_rows}, units_of(csr, scaling).data()).elastic;
    return found;
}

#define INSTANTIATE(T) \
    template ElementTraits recognise_elements(const SparseMatrix<T>&, const LocalIndex*, const Scaling&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
