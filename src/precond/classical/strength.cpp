#include "precond/classical/strength.hpp"

#include "linalg/distributed/make_rows.hpp"

namespace krylith::classical {

template <class T>
Strength<T> Strength<T>::of(const Reading<T>& matrix, const T* diagonal, double fraction) {
    const Workers& workers = matrix.a.workers;
    const Device::Phase phase(workers.device(), "strength");
    const Index rows = matrix.a.rows().count;
    auto thresholds = workers.allocate<Threshold<T>>(rows);
    auto shares = workers.allocate<double>(rows);
    workers.device().run(rows,
                         MeasureRows<T>{matrix.couplings(), diagonal, fraction, thresholds.data(), shares.data()});
    DistributedCsr<double> graph =
        make_rows_like<double>(matrix.a, StrongRows<T>{matrix.couplings(), thresholds.data()});
    return {std::move(graph), std::move(shares), std::move(thresholds)};
}

template <class T>
Buffer<int> Strength<T>::dependants(const Reading<T>& matrix, const Reading<T>& transpose, double least_weight) const {
    const Workers& workers = graph.workers;
    const Buffer<Threshold<T>> of_columns = transpose.a.exchange().extended(thresholds.data());
    Couplings<T> columns = transpose.couplings();
    columns.units = nullptr;
    auto counts = workers.allocate<int>(thresholds.size());
    workers.device().run(counts.size(), CountDependants<T>{columns, of_columns.data(), matrix.units.data(),
                                                           least_weight, counts.data()});
    return counts;
}

#define INSTANTIATE(T) template struct Strength<T>;
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith::classical
