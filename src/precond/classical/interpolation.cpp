#include "precond/classical/interpolation.hpp"

#include "linalg/csr/csr_algebra.hpp"
#include "linalg/distributed/make_rows.hpp"
#include "precond/classical/interpolation_kernels.hpp"

namespace krylith::classical {

template <class T>
DistributedCsr<T> interpolation(DistributedCsr<double> graph, const Selection& coarse, const double* shares,
                                const double* units, int most_points) {
    const Workers& workers = graph.workers;
    Device& device = workers.device();
    const Device::Phase phase(device, "interpolate");
    const Index rows = graph.rows().count;
    const Buffer<LocalIndex> numbers = graph.exchange().extended(coarse.numbers.data());
    LocalCsr<double> weights =
        with_ghost_rows(workers.context(), emit_rows<double>(workers, rows, DirectRows{graph.view(), numbers.data()}),
                        graph.columns.halo);
    device.run(coarse.members.size(), ClearRows{graph.view(), coarse.members.data()});
    workers.ranks().agree(
        [&] { weights = multiply(device, graph.view(), rows, weights, coarse.partition.global_rows()); });
    graph.local = {};
    return make_rows<T>(workers, graph.row_partition, coarse.partition,
                        TruncatedRows<T>{weights.view(), numbers.data(), shares, units, most_points});
}

#define INSTANTIATE(T)                                                                                   \
    template DistributedCsr<T> interpolation<T>(DistributedCsr<double>, const Selection&, const double*, \
                                                const double*, int);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith::classical
