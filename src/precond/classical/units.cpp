#include "precond/classical/units.hpp"

#include "precond/classical/units_kernels.hpp"

namespace krylith::classical {

template <class T>
Balance balance_of(const Reading<T>& matrix, const T* diagonal) {
    const RowRange rows = matrix.a.rows();
    const auto sums = matrix.a.workers.reduce(rows.count, WeighRowSums<T>{matrix.couplings(), diagonal, nullptr});
    const auto count = static_cast<double>(rows.global);
    return {sums.imbalance / count, sums.excess / count, sums.opposed / count};
}

template <class T>
bool find_units(Reading<T>& matrix, const T* diagonal, const double* factors) {
    constexpr double harmless_excess = 0.005;
    constexpr int sweeps = 8;
    const Workers& workers = matrix.a.workers;
    Device& device = workers.device();
    const Device::Phase phase(device, "units");
    const Index rows = matrix.a.rows().count;
    const Index columns = rows + std::ssize(matrix.a.columns.halo.ghost_columns);
    double excess = balance_of(matrix, diagonal).excess;
    const bool tries_factors = excess > 1e-10 && workers.ranks().any(factors != nullptr);
    if (excess <= harmless_excess && !tries_factors) return false;

    GhostExchange ghosts = matrix.a.exchange();
    bool found = false;
    if (tries_factors) {
        matrix.units = workers.allocate<double>(columns);
        device.run(rows, UndoScaling{factors, workers.reduce(rows, LargestUnit{factors}), matrix.units.data()});
        ghosts.refresh(matrix.units.data());
        const double unscaled = balance_of(matrix, diagonal).excess;
        found = unscaled < excess / 2;
        found ? void(excess = unscaled) : void(matrix.units = {});
    }
    if (excess <= harmless_excess) return found;

    const auto unread = workers.allocate<typename WeighRowSums<T>::Sums>(1);
    std::array relaxed{workers.allocate<double>(columns), workers.allocate<double>(columns)};
    Couplings<T> couplings = matrix.couplings();
    for (int sweep = 0; sweep < sweeps; ++sweep) {
        device.run(rows, WeighRowSums<T>{couplings, diagonal, relaxed[0].data()}, unread.data());
        ghosts.refresh(relaxed[0].data());
        couplings.units = relaxed[0].data();
        std::swap(relaxed[0], relaxed[1]);
    }
    // Where Jacobi's sweeps do not converge, the units were better as they stood.
    const double left = workers.reduce(rows, WeighRowSums<T>{couplings, diagonal, nullptr}).excess;
    if (left > excess / 3 * static_cast<double>(matrix.a.rows().global)) return found;
    matrix.units = std::move(relaxed[1]);
    return true;
}

template <class T>
void find_components(Reading<T>& matrix, const T* diagonal, int block_size) {
    const Balance whole = balance_of(matrix, diagonal);
    const RowRange rows = matrix.a.rows();
    const auto labels = matrix.a.workers.template allocate<T>(rows.count);
    matrix.a.workers.device().run(rows.count, LabelComponents<T>{rows.first, block_size, labels.data()});
    matrix.components = matrix.a.exchange().extended(labels.data());
    matrix.has_components = true;
    if (balance_of(matrix, diagonal).imbalance <= 2 * whole.imbalance + 0.02) return;
    matrix.components = {};
    matrix.has_components = false;
}

#define INSTANTIATE(T)                                              \
    template Balance balance_of(const Reading<T>&, const T*);       \
    template bool find_units(Reading<T>&, const T*, const double*); \
    template void find_components(Reading<T>&, const T*, int);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith::classical
