// How the driver gives several right-hand sides a head start together. Each then goes the usual way, which verifies
// it and, if need be, finishes it.
#include "linalg/vectors.hpp"
#include "solver/driver_run.hpp"
#include "solver/solver_kernels.hpp"

namespace krylith {

template <Scalar T>
bool Driver<T>::can_go_in_step() const {
    const Plan& plan = tuner_->plan();
    return plan.method == MethodKind::cg && !plan.pipelined && !null_space_;
}

template <Scalar T>
void Driver<T>::go_in_step(Block<T> b, HeadStart<T>& ahead, int later_solves, std::optional<Resumption> from,
                           const Observer& observer) {
    Device& device = context_.device();
    const Device::Phase phase(device, "solve");
    run_ = std::make_unique<Run>();
    Run& run = *run_;
    run.later_solves = later_solves;
    run.target = 1;
    for (int j = 0; j < b.columns; ++j) {
        const double largest = largest_part(context_, b.column(j), b.rows, "the right-hand side");
        const int exponent = largest > 0 ? std::ilogb(largest) : 0;
        scale_by_power_of_two(device, b.column(j), b.rows, -exponent);
        const double length = norm(context_, b.column(j), b.rows);
        const double factor = length > 0 ? 1 / length : 0;
        device.run(b.rows, Rescale<T>{b.column(j), b.column(j), 0, factor});
        device.run(b.rows, Rescale<T>{ahead.x.column(j), ahead.x.column(j), a_.exponent() - exponent, factor});
        ahead.units.emplace_back(exponent - a_.exponent(), length);
        if (length > 0)
            run.target = std::min(run.target, std::max(settings_.rtol, std::ldexp(settings_.atol, -exponent) * factor));
    }
    run.target *= 0.99;  // so that the check seldom finds a column just short
    run.history = ConvergenceHistory(1);
    if (from) resume(std::move(*from));
    run.timed_from = iterations();

    const auto make_method_for = [&](Block<T> sides, Block<T> iterates) {
        several_b_ = sides;
        several_x_ = iterates;
        make_method();
    };
    try {
        make_method_for(b, ahead.x.block());
        while (iterate(run, observer) == imprecise && tuner_->fall_back()) make_method();
    } catch (...) {
        several_b_ = {};
        method_.reset();
        throw;
    }
    findings_.iteration_condition = std::max(findings_.iteration_condition, method_->condition_estimate());
    make_method_for({}, {});
    ahead.history = run.history.norms();
}

template <Scalar T>
const T* Driver<T>::iterate_of(const HeadStart<T>& ahead, int column) {
    const auto [exponent, factor] = ahead.units[column];
    context_.device().run(a_.rows(), Rescale<T>{ahead.x.column(column), residual_.data(), exponent, factor});
    return std::isfinite(norm(context_, residual_.data(), a_.rows())) ? residual_.data() : nullptr;
}

template <Scalar T>
void Driver<T>::take_over(HeadStart<T>& ahead) {
    Run& run = *run_;
    const T* column = ahead.x.column(ahead.taken++);
    std::vector<double> norms = ahead.history;
    for (double& entry : norms) entry *= run.b_norm;
    run.history = ConvergenceHistory(std::move(norms), 0, run.b_norm * ahead.history.front());

    if (run.residual > run.target) {
        verified_.copy_from(x());
        context_.device().run(a_.rows(), Rescale<T>{column, x(), 0, run.b_norm});
        if (const double residual = true_residual(run); residual < run.residual) {
            run.residual = residual;
        } else {
            x_.copy_from(verified_.data());
        }
    }
    // One that was left far from its goal may be on another rung by now, which is not to be judged by those steps.
    run.has_head_start = run.residual <= 10 * run.target;
}

#define INSTANTIATE(T)                                                                                             \
    template bool Driver<T>::can_go_in_step() const;                                                               \
    template void Driver<T>::go_in_step(Block<T>, HeadStart<T>&, int, std::optional<Resumption>, const Observer&); \
    template const T* Driver<T>::iterate_of(const HeadStart<T>&, int);                                             \
    template void Driver<T>::take_over(HeadStart<T>&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
