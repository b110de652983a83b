#include "strategy/eigenpairs.hpp"

#include "core/errors.hpp"
#include "strategy/boundary_rows.hpp"
#include "strategy/krylov_pairs.hpp"
#include "strategy/low_modes.hpp"

namespace krylith {
namespace {

template <Scalar T>
void check_request(const Pencil<T>& pencil, const EigenRequest<T>& request) {
    const int count = request.count;
    const Index rows = pencil.a().range().global;
    if (count < 1 || count > most_eigenpairs) refuse("--count is {}, but it takes 1 to {}", count, most_eigenpairs);
    if (count > rows) refuse("--count is {}, but a matrix of {} rows has no more eigenvalues than that", count, rows);
    if (count > pencil.rows_with_mass()) {
        refuse("--count is {}, but only {} unknowns have mass, so no more eigenvalues than that are finite", count,
               pencil.rows_with_mass());
    }
    if (pencil.hermitian() &&
        (request.which == Which::largest_imaginary || request.which == Which::smallest_imaginary)) {
        refuse("the matrix is {}, so its eigenvalues are real; let --which rank them by magnitude or by real part",
               is_complex<T> ? "Hermitian" : "symmetric");
    }
}

/// A second method starts its count anew, so it does not follow an iteration limit that the user has set.
bool is_final(const EigenReport& report, const Settings& settings) {
    const bool has_own_limit = settings.options.get("max-iterations") != Options().get("max-iterations");
    return report.converged || report.reason == "stopped" || (has_own_limit && report.reason == "iteration_limit");
}

template <Scalar T>
void note_identity_rows(const Pencil<T>& pencil, EigenReport& report) {
    auto* a = dynamic_cast<SparseMatrix<T>*>(&pencil.a());
    const bool found_one = std::ranges::any_of(report.values, [](auto value) { return std::abs(value - 1.0) < 1e-6; });
    if (a == nullptr || pencil.mass() != nullptr || !pencil.context().ranks().all(found_one)) return;
    if (const Index rows = find_boundary_rows<T>(*a, a->exponent(), nullptr, 0).count; rows > 0) {
        report.notes.push_back(
            fmt::format("{} rows of the identity have the eigenvalue 1; if they are boundary conditions, "
                        "a --mass leaves them out, be it a vector of ones",
                        rows));
    }
}

/// Tries the methods that suit a request without a shift, the likely cheapest first.
template <Scalar T>
class Chooser {
public:
    Chooser(const Pencil<T>& pencil, const Settings& settings, const EigenRequest<T>& request)
        : pencil_(pencil), settings_(settings), request_(request), structure_(pencil.structure()) {}

    [[nodiscard]] Eigenpairs<T> run() const {
        if (request_.which == Which::smallest_magnitude) return smallest_magnitudes();
        const bool by_real_part = request_.which == Which::smallest_real || request_.which == Which::largest_real;
        return by_real_part && takes_lobpcg() ? one_end(request_.which == Which::smallest_real ? 1 : -1) : plain();
    }

private:
    /// Without a mass matrix, plain Krylov-Schur serves those who name its options, and matrices that have no better
    /// preconditioner than their diagonal.
    [[nodiscard]] bool takes_lobpcg() const {
        if (!pencil_.hermitian()) return false;
        if (pencil_.mass() != nullptr || settings_.preconditioner != nullptr || request_.hints.preconditioner ||
            request_.hints.preconditioner_matrix)
            return true;
        return pencil_.is_sparse() && !settings_.basis && !settings_.restart;
    }

    /// The diagonal entries of sign · A that are positive, and that are negative.
    [[nodiscard]] Index along(double sign) const {
        return sign > 0 ? structure_.positive_diagonals : structure_.negative_diagonals;
    }
    [[nodiscard]] Index against(double sign) const { return along(-sign); }

    /// Multipliers of constraints have no mass, and a diagonal that is zero or of the wrong sign.
    [[nodiscard]] bool may_have_constraints(double sign) const {
        return pencil_.mass_kind() == Pencil<T>::Mass::semidefinite && along(sign) < pencil_.a().range().global;
    }

    [[nodiscard]] Eigenpairs<T> plain() const {
        Eigenpairs<T> pairs = pairs_by_krylov_schur(pencil_, settings_, request_);
        if (pairs.report.reason == "iteration_limit" && request_.which == Which::smallest_real && !pencil_.hermitian())
            pairs.report.diagnosis += ". Values near zero come far sooner with --which smallest-magnitude";
        return pairs;
    }

    [[nodiscard]] Eigenpairs<T> near(double shift, Which which) const {
        EigenRequest<T> shifted = request_;
        shifted.shift = std::ldexp(shift, pencil_.exponent());
        shifted.which = which;
        return pairs_near_shift(pencil_, settings_, shifted);
    }

    /// Where rounding in A x stalls LOBPCG, the shifted inverse, which never multiplies by A, may yet succeed.
    [[nodiscard]] std::optional<Eigenpairs<T>> lowest(double sign) const {
        std::optional<Eigenpairs<T>> pairs = low_modes(pencil_, settings_, request_, sign);
        if (!pairs || pairs->report.reason != "stagnation" || pairs->report.preconditioner != "lu" ||
            pairs->report.values.empty())
            return pairs;
        const double first = std::ldexp(sign * pairs->report.values.front().real(), -pencil_.exponent());
        const double last = std::ldexp(sign * pairs->report.values.back().real(), -pencil_.exponent());
        const double below =
            std::min(first, 0.0) - std::max(0.1 * (last - first), 1e-10 * pencil_.check().typical_value());
        const std::optional<Index> negative = count_below(pencil_, settings_, sign * below, request_.stop);
        if (negative != (sign > 0 ? 0 : pencil_.a().range().global)) return pairs;
        Eigenpairs<T> second = near(sign * below, Which::largest_magnitude);
        return second.report.converged ? after(pairs->report, std::move(second)) : std::move(pairs);
    }

    [[nodiscard]] Eigenpairs<T> smallest_magnitudes() const {
        const double sign = against(1) == 0 ? 1 : -1;
        if (takes_lobpcg() && against(sign) == 0 && !may_have_constraints(sign) &&
            (along(sign) > 0 || pencil_.mass())) {
            if (auto pairs = lowest(sign)) return std::move(*pairs);
        }
        if (pencil_.mass() == nullptr && !pencil_.is_sparse()) return plain();
        Eigenpairs<T> pairs = near(0, Which::largest_magnitude);
        return is_final(pairs.report, settings_) || pencil_.mass() != nullptr ? std::move(pairs)
                                                                              : after(pairs.report, plain());
    }

    /// The lowest eigenvalues of sign · A.
    [[nodiscard]] Eigenpairs<T> one_end(double sign) const {
        if (against(sign) > along(sign) && (along(sign) == 0 || pencil_.mass() == nullptr)) return plain();
        if (may_have_constraints(sign)) return constrained_end(sign);
        // An end that lies far from zero is likely to stand apart, where Lanczos needs no preconditioner.
        std::optional<Eigenpairs<T>> first;
        if (pencil_.mass() == nullptr && settings_.preconditioner == nullptr &&
            (against(sign) > 0 || along(sign) < structure_.zero_diagonals)) {
            first = plain();
            if (is_final(first->report, settings_)) return std::move(*first);
        }
        std::optional<Eigenpairs<T>> pairs = lowest(sign);
        if (first) return pairs ? after(first->report, std::move(*pairs)) : std::move(*first);
        return pairs ? std::move(*pairs) : constrained_end(sign);
    }

    /// No shift makes such a pencil definite, but the inertia of A - σ M still changes only at its eigenvalues. Those
    /// just above a σ are the lowest if it is the same there as far below.
    [[nodiscard]] Eigenpairs<T> constrained_end(double sign) const {
        constexpr int most_trials = 12;
        const double typical = pencil_.check().typical_value();
        const std::optional<Index> far_below = count_below(pencil_, settings_, -sign * 1e4 * typical, request_.stop);
        double distance = 1e-3 * typical / static_cast<double>(pencil_.a().range().global);
        for (int trial = 0; far_below && trial < most_trials; ++trial, distance *= 10) {
            if (count_below(pencil_, settings_, -sign * distance, request_.stop) == far_below)
                return near(-sign * distance, sign > 0 ? Which::largest_real : Which::smallest_real);
        }
        if (request_.stop && request_.stop()) return near(0, Which::largest_magnitude);  // which reports the stop
        refuse(
            "the matrix is not definite on the unknowns without mass, so only factors could tell where its finite "
            "eigenvalues end, and there are none; ask for --which smallest-magnitude, or name a --shift");
    }

    /// The pairs of a second method, whose report also counts the first.
    static Eigenpairs<T> after(const EigenReport& first, Eigenpairs<T> pairs) {
        EigenReport& report = pairs.report;
        report.attempts.insert(report.attempts.begin(), {first.method, first.preconditioner, first.iterations,
                                                         first.relative_residual, first.diagnosis});
        report.iterations += first.iterations;
        report.seconds.setup += first.seconds.setup;
        report.seconds.solve += first.seconds.solve;
        return pairs;
    }

    const Pencil<T>& pencil_;
    const Settings& settings_;
    const EigenRequest<T>& request_;
    const Structure& structure_;
};

}  // namespace

template <Scalar T>
Eigenpairs<T> find_eigenpairs(const Pencil<T>& pencil, const Settings& settings, const EigenRequest<T>& request) {
    check_request(pencil, request);
    Eigenpairs<T> pairs =
        request.shift ? pairs_near_shift(pencil, settings, request) : Chooser<T>(pencil, settings, request).run();
    std::ranges::copy(pencil.notes(), std::back_inserter(pairs.report.notes));
    note_identity_rows(pencil, pairs.report);
    return pairs;
}

#define INSTANTIATE(T) \
    template Eigenpairs<T> find_eigenpairs(const Pencil<T>&, const Settings&, const EigenRequest<T>&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
