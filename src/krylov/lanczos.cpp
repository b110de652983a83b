#include "krylov/lanczos.hpp"

#include <complex>

#define lapack_complex_float std::complex<float>
#define lapack_complex_double std::complex<double>
#include <lapacke.h>

#include "krylov/lanczos_kernels.hpp"
#include "linalg/vector_kernels.hpp"

namespace krylith {

template <Scalar S>
RitzRange lanczos(const Workers& workers, RowRange rows, const Map<S>& a, const Map<S>& m, int steps) {
    Device& device = workers.device();
    const Vectors<S> room = workers.vectors<S>(rows.count, 4);
    const Buffer<LanczosForms> forms = workers.allocate<LanczosForms>(steps);
    S* r = room.column(0);
    S* before = room.column(1);
    S* const z = room.column(2);
    S* const product = room.column(3);
    device.run(rows.count, RandomSigns<S>{r, rows.first});
    for (int step = 0; step < steps; ++step, std::swap(r, before)) {
        m(r, z);
        a(z, product);
        device.run(rows.count, MeasureLanczosStep<S>{r, z, product}, forms.data() + step);
        workers.sum(forms.data() + step);
        device.run(rows.count, NextLanczosResidual<S>{forms.data(), step, r, product, before});
    }

    // The steps after an invariant subspace has been found are made of rounding.
    std::vector<double> diagonal;
    std::vector<double> beside;
    for (const LanczosForms step : forms.download()) {
        const double length = std::sqrt(std::fabs(step.norm));
        const double least = diagonal.empty() ? 0 : 1e-4 * std::fabs(diagonal.back());
        if (!(length > least) || !std::isfinite(step.energy / step.norm)) break;
        diagonal.push_back(step.energy / step.norm);
        beside.push_back(length);
    }
    if (diagonal.empty()) return {};
    LAPACKE_dsterf(static_cast<int>(diagonal.size()), diagonal.data(), beside.data() + 1);
    return {workers.ranks().min(diagonal.front()), workers.ranks().max(diagonal.back())};
}

template <Scalar S>
double power_method(const Workers& workers, RowRange rows, const Map<S>& a, const Map<S>& m, int steps) {
    Device& device = workers.device();
    const Vectors<S> room = workers.vectors<S>(rows.count, 2);
    const Buffer<double> squared_norm = workers.allocate<double>(1);
    S* const x = room.column(0);
    device.run(rows.count, RandomSigns<S>{x, rows.first});
    for (int step = 0; step < steps; ++step) {
        a(x, room.column(1));
        m(room.column(1), x);
        device.run(rows.count, SquaredNorm<S>{x}, squared_norm.data());
        workers.sum(squared_norm.data());
        device.run(rows.count, Normalise<S, S>{x, x, squared_norm.data()});
    }
    return std::sqrt(squared_norm.download().front());
}

#define INSTANTIATE(S)                                                                          \
    template RitzRange lanczos<S>(const Workers&, RowRange, const Map<S>&, const Map<S>&, int); \
    template double power_method<S>(const Workers&, RowRange, const Map<S>&, const Map<S>&, int);
KRYLITH_FOR_ALL_SCALARS(INSTANTIATE)

}  // namespace krylith
