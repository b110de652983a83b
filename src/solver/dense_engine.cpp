#include "solver/dense_engine.hpp"

#include <algorithm>

#include "core/errors.hpp"
#include "core/stopwatch.hpp"
#include "linalg/vectors.hpp"

namespace krylith {

template <Scalar T>
DenseEngine<T>::DenseEngine(std::unique_ptr<DenseMatrix<T>> matrix, const Settings& settings, Continuity<T>* continuity,
                            LuContinuity<T>* lu_continuity)
    : settings_(settings) {
    if (settings.method.value_or(MethodKind::lu) != MethodKind::lu) {
        iterative_.emplace(System<T>(std::move(matrix)), settings, std::nullopt, Hints<T>{.continuity = continuity});
        return;
    }
    matrix_ = std::move(matrix);
    direct_.emplace(
        *matrix_, Factoring::usual(matrix_->entries().layout(), *matrix_->lanes().main, settings.mixed.value_or(false)),
        nullptr, lu_continuity);
}

template <Scalar T>
Report DenseEngine<T>::solve(const T* b, T* x, int right_hand_sides,
                             const std::function<void(const Status&)>& observer) {
    if (!iterative_) return solve_directly(b, x, right_hand_sides);
    return iterative_->solve(b, x, right_hand_sides, [&](const Status& status) {
        if (observer) observer(status);
        return false;
    });
}

// Each right-hand side is scaled by a power of two, so that its largest entry is near 1.
template <Scalar T>
Report DenseEngine<T>::solve_directly(const T* b, T* x, int right_hand_sides) {
    const Context& context = matrix_->context();
    Device& device = context.device();
    const Index rows = matrix_->rows();
    Report report;
    Stopwatch watch;
    Vectors<T> scaled_b;
    Vectors<T> scaled_x;
    context.ranks().agree([&] {
        scaled_b = Vectors<T>(device, rows, right_hand_sides);
        scaled_x = Vectors<T>(device, rows, right_hand_sides);
    });
    std::vector<int> x_exponents;
    std::vector<double> b_norms;
    std::vector<double> targets;
    for (int j = 0; j < right_hand_sides; ++j) {
        device.upload(scaled_b.column(j), b + j * rows, rows * sizeof(T));
        device.upload(scaled_x.column(j), x + j * rows, rows * sizeof(T));
        const double largest = largest_part(context, scaled_b.column(j), rows, "the right-hand side");
        const double guess = largest_part(context, scaled_x.column(j), rows, "the initial guess");
        const int exponent = largest > 0 ? std::ilogb(largest) : 0;
        x_exponents.push_back(exponent - matrix_->exponent());
        // A guess so far off that it would overflow is worse than none.
        if (largest == 0 || std::ldexp(guess, -x_exponents[j]) > 0x1p300) {
            device.zero(scaled_x.column(j), rows * sizeof(T));
        }
        scale_by_power_of_two(device, scaled_b.column(j), rows, -exponent);
        scale_by_power_of_two(device, scaled_x.column(j), rows, -x_exponents[j]);
        b_norms.push_back(largest > 0 ? norm(context, scaled_b.column(j), rows) : 1);
        targets.push_back(std::max(settings_.rtol * b_norms[j], std::ldexp(settings_.atol, -exponent)));
    }
    report.seconds.upload = context.ranks().max(watch.lap());

    const MessageCounts before = context.collectives().counts();
    auto outcome = direct_->solve(scaled_b.block(), scaled_x.block(), targets, settings_.max_iterations);
    const MessageCounts messages = context.collectives().counts() - before;
    report.seconds.solve = context.ranks().max(watch.lap());

    report.converged = true;
    for (int j = 0; j < right_hand_sides; ++j) {
        // The solution has to be a number in the user's units too.
        const double largest = largest_part(context, scaled_x.column(j), rows, "the solution");
        const double in_units = std::ldexp(largest, x_exponents[j]);
        if (largest > 0 && !std::isnormal(in_units)) {
            device.zero(scaled_x.column(j), rows * sizeof(T));
            outcome.residuals[j] = b_norms[j];
            report.notes = {"the solution lies outside the range of double precision; change the units of A or b"};
        }
        scale_by_power_of_two(device, scaled_x.column(j), rows, x_exponents[j]);
        device.download(x + j * rows, scaled_x.column(j), rows * sizeof(T));
        report.converged = report.converged && outcome.residuals[j] <= targets[j];
        report.relative_residual = std::max(report.relative_residual, outcome.residuals[j] / b_norms[j]);
    }
    report.seconds.download = context.ranks().max(watch.lap());

    for (const double entry : outcome.history) report.residual_history.push_back(entry / b_norms[0]);
    report.residual_history.resize(outcome.iterations + 1, report.residual_history.back());
    report.residual_history.back() = report.relative_residual;
    report.iterations = outcome.iterations;
    report.communication = {messages.reductions, messages.halo_exchanges, context.ranks().sum(matrix_->cost().ghosts)};
    describe(report);
    return report;
}

template <Scalar T>
void DenseEngine<T>::describe(Report& report) const {
    const Context& context = matrix_->context();
    const Index n = matrix_->range().global;
    report.notes.insert(report.notes.begin(), context.notes().begin(), context.notes().end());
    if (settings_.mixed.value_or(false) && !direct_->mixed()) {
        report.notes.emplace_back(
            "single-precision factors were not enough, so the matrix was factored again in double");
    }
    // The last note says why a solve has failed.
    const WeakestPivot& pivot = direct_->weakest_pivot();
    const std::string where = fmt::format("the pivot of column {} (from 0)", pivot.column);
    if (direct_->stopped()) {
        report.reason = report.converged ? "converged" : "stopped";
    } else if (pivot.breaks_down()) {
        report.converged = false;
        report.reason = pivot.size == 0 ? "singular" : "breakdown";
        report.notes.push_back(pivot.size == 0 ? fmt::format("the matrix is singular: {} is zero", where)
                                               : fmt::format("the factors overflowed at {}", where));
    } else if (report.converged) {
        report.reason = "converged";
    } else if (report.iterations >= settings_.max_iterations) {
        report.reason = "iteration_limit";
        report.notes.emplace_back("refinement reached its limit; raise --max-iterations");
    } else if (const double ratio = pivot.size / pivot.largest; ratio < epsilon<T> * static_cast<double>(n)) {
        report.reason = "singular";
        report.notes.push_back(
            fmt::format("the matrix is singular to working precision: {} is {:.1e} of the largest", where, ratio));
    } else {
        report.reason = "stagnation";
        report.notes.push_back(fmt::format(
            "the residual stopped falling at {:.1e}; raise --rtol, which double precision cannot reach here ({} is "
            "{:.1e} of the largest)",
            report.relative_residual, where, ratio));
    }
    report.method = word_for("method", MethodKind::lu);
    report.preconditioner = report.basis = "none";
    report.precision = word_for("precision", direct_->mixed());
    report.partition = "rows";
    report.device = context.device_kind();
    report.ranks = context.ranks().size();
    report.rows = n;
    report.nonzeros = n * n;
    report.settings = settings_.options;
    report.settings.set("method", report.method)
        .set("precision", word_for("precision", settings_.mixed.value_or(false)))
        .set("device", report.device);
}

#define INSTANTIATE(T) template class DenseEngine<T>;
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)
#undef INSTANTIATE

}  // namespace krylith
