#include "precond/maxwell/zone.hpp"

#include "linalg/csr/csr_algebra.hpp"
#include "linalg/distributed/kernels.hpp"
#include "precond/maxwell/zone_kernels.hpp"

namespace krylith::maxwell {

Zone Zone::around(const RealCsr& a, int steps) {
    const Workers& workers = a.workers;
    Device& device = workers.device();
    const Communicator& ranks = workers.ranks();
    const Device::Phase phase(device, "zone");
    const RowRange own = a.rows();
    const auto rows_for = [&](const HaloPlan& plan) {
        return with_ghost_rows(workers.context(), a.copy().with_global_columns(), plan);
    };
    HaloPlan halo = a.columns.halo;
    for (int step = 1; step < steps && ranks.size() > 1; ++step) {
        LocalCsr<double> rows = rows_for(halo);
        std::vector<Index> ghosts;
        ranks.agree([&] { ghosts = with_local_columns(device, std::move(rows), own).ghost_columns; });
        halo = HaloPlan(ranks, a.row_partition, std::move(ghosts));
    }

    const Buffer<double> own_scales = a.diagonal();
    device.run(own.count, UnitScales{a.view().offsets, own_scales.data()});
    const Buffer<LocalIndex> own_numbers = workers.allocate<LocalIndex>(own.count);
    device.run(own.count, distributed::CountFrom{own.first, own_numbers.data()});
    GhostExchange exchange(workers, halo, own.count);
    Buffer<double> scales = exchange.extended(own_scales.data());
    Buffer<LocalIndex> numbers = exchange.extended(own_numbers.data());
    LocalCsr<double> matrix = rows_for(halo);
    device.run(matrix.rows(), LocaliseZone{matrix.view(), own.first, own.count, std::ssize(halo.ghost_columns),
                                           numbers.data(), scales.data()});
    return {std::move(halo), std::move(matrix), std::move(scales), std::move(numbers)};
}

}  // namespace krylith::maxwell
