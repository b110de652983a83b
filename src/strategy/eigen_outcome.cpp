#include "strategy/eigen_outcome.hpp"

#include "core/errors.hpp"
#include "linalg/vector_kernels.hpp"
#include "linalg/vectors.hpp"

namespace krylith {
namespace {

std::string diagnosis_of(EigenOutcome outcome, std::optional<Which> which, double residual) {
    const char* inside = which == Which::smallest_magnitude || which == Which::smallest_imaginary
                             ? " (eigenvalues inside the spectrum converge slowly, or not at all)"
                             : "";
    switch (outcome) {
        case EigenOutcome::converged:
            break;
        case EigenOutcome::stopped:
            return "the run was stopped; these are the best pairs so far";
        case EigenOutcome::step_limit:
            return fmt::format("the iteration limit was reached; raise --max-iterations or --restart{}", inside);
        case EigenOutcome::step_limit_in_search:
            return "these are eigenpairs, but the iteration limit ended the search for further copies of their "
                   "eigenvalues; raise --max-iterations";
        case EigenOutcome::not_shown_best:
            return fmt::format(
                "these are eigenpairs, but perhaps not {}: the iteration limit ended the search for better "
                "ones; raise --max-iterations or --restart{}",
                which ? fmt::format("those of {}", word_of(*which)) : "the nearest to the shift", inside);
        case EigenOutcome::stagnation:
            return fmt::format(
                "the residual stopped falling at {:.1e}; --rtol is below what double precision can reach here",
                residual);
        case EigenOutcome::badly_scaled:
            return badly_scaled_diagnosis;
        case EigenOutcome::ill_conditioned:
            return "the matrix is so far from normal that rounding alone moves these eigenvalues, though their "
                   "residuals are small; if its unknowns differ in scale, balance it as D^-1 A D";
    }
    return {};
}

/// Forming a - σ m rounds away digits of the small eigenvalues, which the Rayleigh quotient of an m-normal vector
/// keeps.
template <Scalar T>
double rayleigh_quotient(const PairCheck<T>& check, Block<T> x) {
    const Workers workers(check.context());
    const Vectors<T> product = workers.vectors<T>(x.rows, 1);
    check.apply_a(x, product.block());
    return workers.reduce(x.rows, RealForm<T>{x.data, product.column(0)});
}

}  // namespace

int subspace_size(const Settings& settings, int count, Index rows) {
    const Index least = std::min<Index>(rows, count + least_spare_steps);
    if (settings.restart && *settings.restart < least) {
        refuse("--restart is {}, but --count {} needs at least {}", *settings.restart, count, least);
    }
    if (settings.max_iterations < least) {
        refuse("--max-iterations is {}, but --count {} needs at least {}", settings.max_iterations, count, least);
    }
    const Index usual = std::clamp(2 * count + 20, 40, largest_subspace);
    return static_cast<int>(std::min<Index>({settings.restart.value_or(usual), rows, settings.max_iterations}));
}

int largest_growth(const Context& context, const RowRange& rows, std::size_t scalar_bytes) {
    constexpr std::size_t large = 320;  // beyond it, the Schur forms cost too much
    const std::size_t fitting = context.device().free_bytes() / 4 / ((rows.count + 1) * scalar_bytes);
    return context.ranks().min(
        static_cast<int>(std::min<std::size_t>(fitting, rows.global <= largest_subspace ? rows.global : large)));
}

int count_for_adjoint(int count, int size, Index rows) {
    return std::clamp(size == rows ? size : size - 2 * least_spare_steps, count, count + 2);
}

Which for_adjoint(Which which, bool real_matrix) {
    if (real_matrix) return which;
    return which == Which::largest_imaginary    ? Which::smallest_imaginary
           : which == Which::smallest_imaginary ? Which::largest_imaginary
                                                : which;
}

template <Scalar T>
Vectors<T> uploaded_start(const Pencil<T>& pencil, const EigenRequest<T>& request) {
    const Index rows = pencil.a().rows();
    Vectors<T> start = pencil.system().upload(request.start.values, request.start.count, Vectors<T>::stride_for(rows));
    for (int j = 0; j < request.start.count; ++j)
        normalise_exponent(pencil.context(), start.column(j), rows, "a starting vector");
    return start;
}

bool met_step_limit(EigenOutcome outcome) {
    return outcome == EigenOutcome::step_limit || outcome == EigenOutcome::step_limit_in_search ||
           outcome == EigenOutcome::not_shown_best;
}

void add_value(EigenReport& report, ComplexDouble value, int exponent) {
    value = times_power_of_two(value, exponent);
    if (!is_finite(value)) refuse("an eigenvalue is beyond double precision; scale the matrix down");
    report.values.emplace_back(value.re, value.im);
}

template <Scalar T>
std::vector<PairNorms> measure_pairs(const PairCheck<T>& check, std::span<const ComplexDouble> values, Block<T> x) {
    std::vector<PairNorms> norms;
    for (int j = 0; j < x.columns; j = static_cast<int>(norms.size())) {
        const int columns = !is_complex<T> && values[j].im != 0 ? 2 : 1;
        norms.insert(norms.end(), columns, check.measure(values[j], x.part(j, columns)));
    }
    return norms;
}

template <Scalar T>
bool add_pairs(Eigenpairs<T>& pairs, const Pencil<T>& pencil, const Settings& settings, int count,
               std::vector<ComplexDouble> values, bool orthonormal) {
    const Block<T> x = pairs.vectors.block();
    std::vector<PairNorms> norms = measure_pairs(pencil.check(), values, x);
    const double atol = std::ldexp(settings.atol, -pencil.exponent());
    EigenReport& report = pairs.report;
    double before = 0;
    for (int j = 0; j < x.columns && orthonormal; ++j) {
        double quotient = rayleigh_quotient(pencil.check(), x.part(j, 1));
        const double step = values[j].re - std::exchange(before, values[j].re);
        if (j > 0 && step * (quotient - values[j - 1].re) <= 0) quotient = values[j - 1].re;  // copies keep their order
        const PairNorms with_it = pencil.check().measure(quotient, x.part(j, 1));
        if (pencil.check().relative(with_it, settings.rtol, atol) <= settings.rtol)
            std::tie(values[j], norms[j]) = std::pair(quotient, with_it);
    }
    if (const double rounding = orthonormal ? PairCheck<T>::blur(norms) : 0; rounding > 0) {
        report.notes.push_back(
            fmt::format("warning: the rounding of the matrix's entries may move these eigenvalues by up to {:.0e}",
                        std::ldexp(rounding, pencil.exponent())));
    }
    bool is_second = false;  // of a pair
    for (int j = 0; j < x.columns; ++j) {
        const double length = orthonormal ? std::exp2(0.5 * pencil.mass_exponent()) : norms[j].plain_vector;
        const bool in_pair = !is_complex<T> && values[j].im != 0;
        const double sign = is_second && values[j].im > 0 ? -1 : 1;  // an inverse has the lower half first
        if (in_pair) values[j].im = std::copysign(values[j].im, is_second ? -1 : 1);
        is_second = in_pair && !is_second;
        if (length > 0) pencil.context().device().run(x.rows, Rescale<T>{x.column(j), x.column(j), 0, sign / length});
        if (j == count) break;
        add_value(report, values[j], pencil.exponent());
        report.residuals.push_back(std::ldexp(norms[j].plain_residual / length, pencil.a_exponent()));
        report.relative_residuals.push_back(pencil.check().relative(norms[j], settings.rtol, atol));
        raise_to(report.relative_residual, report.relative_residuals.back());
    }
    return !orthonormal || !pencil.check().are_hidden(norms, atol);
}

void add_conditions(EigenReport& report, std::span<const double> known, std::span<const double> estimates) {
    std::size_t estimated = 0;
    for (std::size_t j = 0; j < report.values.size(); ++j) {
        const bool is_known = j < known.size() && known[j] > 0;
        report.conditions.push_back(is_known ? known[j] : estimates[j]);
        estimated += is_known ? 0 : 1;
    }
    if (estimated == 0) return;
    report.notes.push_back(
        fmt::format("{} conditions are estimates from the subspace, without left vectors, and may be too low",
                    estimated == report.values.size() ? "the" : "some"));
}

void conclude(EigenReport& report, EigenOutcome outcome, std::optional<Which> which, std::size_t found) {
    report.converged = outcome == EigenOutcome::converged;
    report.reason = report.converged                   ? "converged"
                    : outcome == EigenOutcome::stopped ? "stopped"
                    : met_step_limit(outcome)          ? "iteration_limit"
                                                       : "stagnation";
    report.diagnosis = found == 0 && outcome == EigenOutcome::stopped
                           ? "the run was stopped before it had any pairs"
                           : diagnosis_of(outcome, which, report.relative_residual);
    if (found > report.values.size())
        report.notes.emplace_back("the conjugate of the last eigenvalue is one too, and lies beyond --count");
}

#define INSTANTIATE(T)                                                                                            \
    template Vectors<T> uploaded_start(const Pencil<T>&, const EigenRequest<T>&);                                 \
    template std::vector<PairNorms> measure_pairs(const PairCheck<T>&, std::span<const ComplexDouble>, Block<T>); \
    template bool add_pairs(Eigenpairs<T>&, const Pencil<T>&, const Settings&, int, std::vector<ComplexDouble>, bool);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
