#pragma once

#include "precond/amg/noise_floor_kernels.hpp"
#include "precond/amg/transfer.hpp"

namespace krylith::amg {

/// Collective among the fine grid's workers. For each coarse row, what rounding may leave on a diagonal whose terms
/// cancel.
template <Scalar S>
Buffer<double> noise_floor(Transfer<S>& transfer, const Grid<Wide<S>>& fine, const Grid<Wide<S>>& coarse) {
    const Workers& workers = fine.workers();
    const auto r = StoredMatrix<S>::of(transfer.restriction());
    const Index made = r.rows.rows;
    Buffer<double> rounding;
    Buffer<double> floor;
    workers.ranks().agree([&] {
        rounding = {workers.device(), r.rows.column_count};
        floor = {workers.device(), std::max(made, coarse.range().count)};
    });
    workers.device().run(rounding.size(), RoundingOfRows<Wide<S>>{fine.range().count, fine.weights.data(),
                                                                  fine.noise_floor.data(), rounding.data()});
    workers.device().run(made, RestrictRounding<S>{r, rounding.data(), floor.data()});
    if (fine.copied != coarse.copied) workers.sum(floor.data(), made);
    if (const std::optional<Gathering>& gathering = transfer.layout().gathering)
        GhostExchange(workers, gathering->rows, made).refresh(floor.data());
    return floor;
}

}  // namespace krylith::amg
