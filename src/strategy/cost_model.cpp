#include "strategy/cost_model.hpp"

#include <algorithm>

#include "core/stopwatch.hpp"
#include "krylov/resident.hpp"
#include "linalg/vector_kernels.hpp"
#include "strategy/cost_model_kernels.hpp"

namespace krylith {
namespace {

/// The least of a few timings, after a run that loads kernels and connects ranks.
template <class Work>
double seconds_of(Device& device, int tries, const Work& work) {
    double least = 0;
    for (int attempt = 0; attempt <= tries; ++attempt) {
        const Stopwatch watch;
        work();
        device.wait();
        least = attempt <= 1 ? watch.seconds() : std::min(least, watch.seconds());
    }
    return least;
}

}  // namespace

template <Scalar T>
Workload workload_of(const Matrix<T>& matrix) {
    const auto most = [&](Index count) { return static_cast<double>(matrix.context().ranks().max(count)); };
    const ProductCost cost = matrix.cost();
    bool resident = false;
    if constexpr (!is_complex<T>) resident = resident_matrix(matrix) != nullptr;
    return {most(matrix.rows()),
            most(cost.stored_values),
            most(cost.index_bytes),
            most(cost.ghosts),
            sizeof(T),
            most(cost.unread_values),
            resident};
}

template <Scalar T>
MachineRates measure_rates(Matrix<T>& matrix, const Workload& work) {
    const Context& context = matrix.context();
    Device& device = context.device();
    const Device::Phase phase(device, "measure");
    // As large as the matrix, within limits, so that a cache helps the copy as much as it will the solve.
    const auto count = static_cast<Index>(std::clamp(work.matrix_bytes(), 1e6, 128e6) / 2 / sizeof(T));
    Buffer<T> from;
    Buffer<T> to;
    context.ranks().agree([&] {
        from = Buffer<T>::zeros(device, std::max(count, matrix.rows()));
        to = Buffer<T>(device, count);
    });
    const Communicator& ranks = context.ranks();
    const Cell<double> sum(device);
    const auto copy = [&](Index size, int times) {
        return seconds_of(device, 1, [&] {
            for (int i = 0; i < times; ++i) device.run(size, Convert<T, T>{from.data(), to.data()});
        });
    };

    MachineRates rates;
    const double idle = copy(1, 1);
    rates.launch_seconds = std::max(0.0, copy(1, 9) - idle) / 8;
    const auto beyond_idle = [&](double seconds) { return std::max(seconds - idle, seconds / 4); };
    rates.bytes_per_second = 4.0 * static_cast<double>(count * sizeof(T)) / beyond_idle(copy(count, 2));
    ranks.barrier();
    for (Index size = 256; rates.multiply_adds_per_second == 0; size *= 16) {
        const auto spin = [&] { device.run(size, SpinArithmetic{}, sum.data()); };
        const double long_enough = 2 * idle + 1e-5;
        if (seconds_of(device, 1, spin) < long_enough) continue;
        // A hiccup of the host would pass for a rate that is thousands of times too low.
        const double seconds = seconds_of(device, 3, spin);
        if (seconds < long_enough) continue;
        rates.multiply_adds_per_second =
            static_cast<double>(size) * SpinArithmetic::chains * SpinArithmetic::rounds / beyond_idle(seconds);
    }

    if (ranks.size() == 1) return rates;
    constexpr int calls = 4;
    const auto message_seconds = [&](const auto& call) {
        ranks.barrier();
        return beyond_idle(seconds_of(device, 2,
                                      [&] {
                                          for (int i = 0; i < calls; ++i) call();
                                      })) /
               calls;
    };
    rates.reduction_seconds = message_seconds([&] { context.collectives().sum(sum.data()); });
    rates.halo_seconds = message_seconds([&] { matrix.exchange_halo(from.data()); });
    // A disturbance only makes a short timing worse. A sum takes its true time on the last rank to come.
    return {ranks.min(rates.bytes_per_second), ranks.max(rates.multiply_adds_per_second),
            ranks.sum(rates.launch_seconds) / ranks.size(), ranks.min(rates.reduction_seconds),
            ranks.max(rates.halo_seconds)};
}

StepCost step_cost(const MethodSpec& spec, const Workload& work) {
    const double wide = work.scalar_bytes;
    const double stored = spec.mixed ? wide / 2 : wide;
    const StepWork step = spec.method->work(spec, work.ghosts / std::max(work.rows, 1.0));
    const auto product_bytes = [&](double scalar) {
        return (work.stored_values - (step.copies_matrix ? 0 : work.unread_values) + 2 * work.rows) * scalar +
               work.index_bytes;
    };
    const double wide_bytes = step.wide_products * product_bytes(wide) + step.wide_passes * work.rows * wide;
    // Widening a single-precision value runs at the rate of double-precision arithmetic, or below.
    const double widenings = spec.mixed ? 2 * step.products * work.stored_values + step.passes * work.rows : 0;
    const double per_multiply = wide > 8 ? 4 : 1;
    return {step.products * product_bytes(stored) + step.passes * work.rows * stored + wide_bytes,
            per_multiply * (step.products * work.stored_values + step.multiply_adds * work.rows) + widenings,
            step.launches + step.products * (work.ghosts > 0 ? 3 : 1), step.reductions, step.halo_exchanges};
}

double step_seconds(const MethodSpec& spec, const Workload& work, const MachineRates& rates) {
    const StepCost cost = step_cost(spec, work);
    const double computing =
        std::max(cost.bytes / rates.bytes_per_second, cost.multiply_adds / rates.multiply_adds_per_second);
    // A halo takes a message's latency, and then a time that grows with its size.
    const double latency = std::min(rates.halo_seconds, rates.reduction_seconds);
    const double size = (spec.mixed ? 0.5 : 1) * std::max(1.0, cost.halo_exchanges);
    const double halos = cost.halo_exchanges * latency + size * (rates.halo_seconds - latency);
    const double hidden = spec.pipelined ? work.matrix_bytes() / rates.bytes_per_second : 0;
    return computing + cost.launches * rates.launch_seconds + halos +
           std::max(0.0, cost.reductions * rates.reduction_seconds - hidden);
}

double method_bytes(const MethodSpec& spec, const Workload& work) {
    const StepWork step = spec.method->work(spec, 0);
    const double copy = step.copies_matrix || spec.mixed ? work.stored_values : 0;
    return (copy + step.vectors * work.rows) * work.scalar_bytes / (spec.mixed ? 2 : 1);
}

double solve_vector_bytes(const Workload& work) { return work.rows * (6 * work.scalar_bytes + sizeof(double)); }

double solve_bytes(const MethodSpec& spec, const Workload& work, double entries) {
    const double csr = entries * (work.scalar_bytes + sizeof(LocalIndex)) + work.rows * sizeof(Index);
    const double converting = csr + std::max(entries * sizeof(Index), work.matrix_bytes());
    return std::max(converting, work.matrix_bytes() + solve_vector_bytes(work) + method_bytes(spec, work));
}

#define INSTANTIATE(T)                               \
    template Workload workload_of(const Matrix<T>&); \
    template MachineRates measure_rates(Matrix<T>&, const Workload&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
