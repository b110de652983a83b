#include "solver/eigenpairs.hpp"

#include <fmt/format.h>

#include "core/errors.hpp"
#include "core/stopwatch.hpp"
#include "device/interop.hpp"
#include "solver/basis_study.hpp"
#include "solver/caller_kernels.hpp"

namespace krylith {
namespace {

/// In the order of the enumeration.
constexpr std::array<std::string_view, 6> which_words{"largest-magnitude", "smallest-magnitude", "largest-real",
                                                      "smallest-real",     "largest-imaginary",  "smallest-imaginary"};

int subspace_size(const Settings& settings, int count, Index rows) {
    if (count < 1 || count > most_eigenpairs) refuse("--count is {}, but it takes 1 to {}", count, most_eigenpairs);
    if (count > rows) refuse("--count is {}, but a matrix of {} rows has no more eigenvalues than that", count, rows);
    const Index least = std::min<Index>(rows, count + least_spare_steps);
    if (settings.restart && *settings.restart < least) {
        refuse("--restart is {}, but --count {} needs at least {}", *settings.restart, count, least);
    }
    if (settings.max_iterations < least) {
        refuse("--max-iterations is {}, but --count {} needs at least {}", settings.max_iterations, count, least);
    }
    const Index usual = std::clamp(2 * count + 20, 40, 1000);
    return static_cast<int>(std::min<Index>({settings.restart.value_or(usual), rows, settings.max_iterations}));
}

template <Scalar T>
EigenTask plan(const System<T>& system, const Settings& settings, const EigenRequest& request) {
    const int size = subspace_size(settings, request.count, system.matrix().range().global);
    if (request.hermitian &&
        (request.which == Which::largest_imaginary || request.which == Which::smallest_imaginary)) {
        refuse("the matrix is {}, so its eigenvalues are real; let --which rank them by magnitude or by real part",
               is_complex<T> ? "Hermitian" : "symmetric");
    }
    return {.count = request.count,
            .which = request.which,
            .hermitian = request.hermitian,
            .size = size,
            .basis = choose_basis(system, settings, size),
            .rtol = settings.rtol,
            .atol = std::ldexp(settings.atol, -system.matrix().exponent()),
            .max_steps = settings.max_iterations};
}

/// Estimates the time left in the present stage, be it converging or searching, from the rate since it began.
class CycleClock {
public:
    Status status(Index steps, double residual, double goal) {
        if (residual > first_residual_) {
            first_residual_ = residual;
            since_first_.lap();
        }
        const double gained = std::log(first_residual_ / residual);
        const double left = gained > 0 ? since_first_.seconds() * std::log(residual / goal) / gained : HUGE_VAL;
        if (residual <= goal) first_residual_ = 0;
        return {.iterations = steps, .relative_residual = residual, .seconds_left = residual > goal ? left : 0};
    }

private:
    Stopwatch since_first_;
    double first_residual_ = 0;
};

void explain(EigenReport& report, EigenOutcome outcome, Which which) {
    report.converged = outcome == EigenOutcome::converged;
    report.reason = report.converged                      ? "converged"
                    : outcome == EigenOutcome::stagnation ? "stagnation"
                                                          : "iteration_limit";
    if (outcome == EigenOutcome::stagnation) {
        report.diagnosis =
            fmt::format("the residual stopped falling at {:.1e}; --rtol is below what double precision can reach here",
                        report.relative_residual);
    } else if (outcome == EigenOutcome::step_limit_in_search) {
        report.diagnosis =
            "these are eigenpairs, but the iteration limit ended the search for further copies of their eigenvalues; "
            "raise --max-iterations";
    } else if (outcome == EigenOutcome::step_limit) {
        report.diagnosis = fmt::format("the iteration limit was reached; raise --max-iterations or --restart{}",
                                       which == Which::smallest_magnitude || which == Which::smallest_imaginary
                                           ? " (eigenvalues inside the spectrum converge slowly, or not at all)"
                                           : "");
    }
}

/// From the real and imaginary parts that the columns of a conjugate pair hold.
void download_joined(const System<double>& system, const Vectors<double>& parts,
                     std::span<const std::complex<double>> values, ComplexDouble* columns) {
    const Context& context = system.matrix().context();
    const Index rows = system.user_rows();
    Vectors<double> pair;
    Buffer<ComplexDouble> joined;
    context.ranks().agree([&] {
        pair = {context.device(), rows, 2};
        joined = {context.device(), rows};
    });
    for (int j = 0; j < std::ssize(values); ++j) {
        const double im = values[j].imag();
        if (im >= 0) system.to_user_order(parts.column(j), pair.column(0));
        if (im > 0) system.to_user_order(parts.column(j + 1), pair.column(1));
        const double sign = im == 0 ? 0 : std::copysign(1.0, im);
        context.device().run(rows, JoinParts{pair.column(0), pair.column(1), sign, joined.data()});
        copy_out(context.device(), columns + j * rows, joined.data(), joined.bytes());
    }
}

}  // namespace

std::string which_choices() { return fmt::format("{}", fmt::join(which_words, ", ")); }

Which which_from(std::string_view word, std::string_view label) {
    const auto* found = std::find(which_words.begin(), which_words.end(), word);
    if (found == which_words.end()) refuse("{} is '{}', but it takes {}", label, word, which_choices());
    return static_cast<Which>(found - which_words.begin());
}

template <Scalar T>
template <Scalar V>
void Eigenpairs<T>::download(const System<T>& system, V* columns) const {
    if constexpr (std::is_same_v<T, V>) {
        for (int j = 0; j < std::ssize(report.values); ++j) {
            system.download(vectors.column(j), columns + j * system.user_rows());
        }
    } else {
        download_joined(system, vectors, report.values, columns);
    }
}

template <Scalar T>
Eigenpairs<T> find_eigenpairs(const System<T>& system, const Settings& settings, const EigenRequest& request) {
    Matrix<T>& a = system.matrix();
    const Context& context = a.context();
    EigenReport report;
    Stopwatch watch;
    EigenTask task = plan(system, settings, request);
    report.seconds.setup = context.ranks().max(watch.lap());
    CycleClock clock;
    task.progress = [&](Index steps, double residual, double goal) {
        if (request.observer) request.observer(clock.status(steps, residual, goal));
    };
    RitzPairs<T> pairs = krylov_schur<T>(a, task);
    context.device().wait();
    report.seconds.solve = context.ranks().max(watch.lap());

    for (int j = 0; j < task.count; ++j) {
        const ComplexDouble value = times_power_of_two(pairs.values[j], a.exponent());
        if (!is_finite(value)) refuse("an eigenvalue is beyond double precision; scale the matrix down");
        report.values.emplace_back(value.re, value.im);
        report.residuals.push_back(std::ldexp(pairs.residuals[j], a.exponent()));
    }
    report.iterations = pairs.steps;
    report.relative_residual = pairs.relative_residual;
    report.method = task.hermitian ? "lanczos" : "krylov-schur";
    explain(report, pairs.outcome, task.which);
    describe_basis(system, settings, task.basis, pairs.messages, pairs.notes, report);
    report.settings.set("restart", task.size);
    if (std::ssize(pairs.values) > task.count) {
        report.notes.emplace_back("the conjugate of the last eigenvalue is one too, and lies beyond --count");
    }
    return {std::move(report), task.size, pairs.restarts, std::move(pairs.vectors)};
}

template void Eigenpairs<double>::download(const System<double>&, double*) const;
#define INSTANTIATE(T)                                                             \
    template void Eigenpairs<T>::download(const System<T>&, ComplexDouble*) const; \
    template Eigenpairs<T> find_eigenpairs(const System<T>&, const Settings&, const EigenRequest&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
