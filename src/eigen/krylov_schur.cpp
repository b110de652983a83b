// Each cycle extends A V = V H + v hᵀ to the full size, takes H to Schur form with the wanted eigenvalues first, and
// cuts the decomposition back to its leading columns.
//
// Pairs that converge need not be those wanted. The Krylov space of one vector holds one direction of each eigenspace,
// and favours eigenvalues that lie on the outside of the spectrum or apart. So unless the filter polynomial rules out
// better ones, the pairs are locked, and a new random vector searches the rest of the space until its own does.
#include "eigen/krylov_schur.hpp"

#include <algorithm>
#include <optional>

#include "eigen/filter_polynomial.hpp"
#include "eigen/row_scales.hpp"
#include "krylov/basis/arnoldi.hpp"
#include "krylov/basis/reorthogonalise.hpp"
#include "linalg/distributed/workers.hpp"
#include "linalg/vector_kernels.hpp"
#include "linalg/vectors.hpp"

namespace krylith {
namespace {

// Rounding in A x does not shrink with λ. These bound what is allowed for it, in units of rtol or of the usual one,
// whichever is less. The residual stays below the first, and below one of the other two.
constexpr double usual_rtol = 1e-8;
constexpr double allowance_by_norm = 1e-4;
constexpr double allowance_by_value = 1e3;  ///< λ keeps five digits
constexpr double allowance_by_rows = 0.1;   ///< λ is nothing beside the rows that x lies on

template <Scalar T>
class KrylovSchur {
public:
    KrylovSchur(Operator<T>& op, const T* diagonal, const EigenTask& task)
        : op_(op),
          context_(op.context()),
          device_(context_.device()),
          task_(task),
          basis_(task.basis),
          form_(task.size),
          rows_(op, diagonal),
          arnoldi_(std::in_place, op, task.size, basis_) {
        const int most_wanted = std::min(task.size, task.count + 1);
        context_.ranks().agree([&] {
            spare_ = Vectors<T>(device_, op.rows(), std::max(most_kept(), most_wanted + 1));
            weights_ = Buffer<T>(device_, Index{task.size} * task.size);
            found_.vectors = Vectors<T>(device_, op.rows(), most_wanted);
        });
    }

    RitzPairs<T> run(Block<T> start) && {
        const MessageCounts before = context_.collectives().counts();
        add_up_in_turn(context_, start, spare_.part(0, 1));
        if (start.columns > 0 && norm(context_, spare_.column(0), op_.rows()) > 0) filter_.reset();
        if (filter_) device_.run(op_.rows(), FillWithNoise<T>{spare_.column(0), op_.range().first, task_.seed});
        arnoldi_->start(spare_.column(0));
        std::optional<EigenOutcome> outcome;
        while (!outcome) {
            extend();
            outcome = searching_ && !search_found_more() ? go_on_searching() : go_on_converging();
        }
        found_.outcome = stopped_ && outcome != EigenOutcome::converged ? EigenOutcome::stopped : *outcome;
        for (const ComplexDouble value : found_.values) found_.accuracies.push_back(accuracy(value));
        double radius = 0;
        for (int j = 0; j < task_.size; ++j) radius = std::max(radius, magnitude(form_.value(j)));
        if (radius > 0) found_.non_normality = norm_ / radius;
        if (rows_.typical() > 0) found_.row_spread = norm_ / rows_.typical();
        found_.messages = context_.collectives().counts() - before - messages_of_checks_;
        std::ranges::copy(arnoldi_->notes(), std::back_inserter(found_.notes));
        return std::move(found_);
    }

private:
    // The cycle. Each decision gives an outcome, or else prepares the next cycle.

    void extend() {
        if (basis_.kind == BasisKind::mgs) {
            found_.steps += extend_and_reorthogonalise(context_, *arnoldi_, kept_, spare_.block());
        } else {
            arnoldi_->extend(kept_);
            found_.steps += task_.size - kept_;
        }
        const Block<T> h = arnoldi_->hessenberg();
        form_.compute(context_.ranks(), h, task_.hermitian, task_.which);
        if (filter_) {
            for (int j = kept_; j < task_.size; ++j) filter_->add_step(magnitude(h(j + 1, j)));
            filter_->set_ritz_values(form_.values(task_.size));
        }
        for (int j = 0; j < task_.size; ++j) norm_ = std::max(norm_, magnitude(form_.value(j)));
        for (int j = 0; j < task_.size; ++j) {
            for (int i = 0; i < j; ++i) norm_ = std::max(norm_, magnitude(form_.s(i, j)));
        }
    }

    std::optional<EigenOutcome> go_on_converging() {
        const int wanted = form_.whole(task_.count);
        // Locking drops this residual, which then adds to those of the pairs found later.
        constexpr double margin = 0.2;
        double goal = HUGE_VAL;
        for (int j = 0; j < wanted; ++j) goal = std::min(goal, margin * aim(form_.value(j)));
        const double estimate = form_.residual(0, wanted);
        if (estimate <= goal) goal = std::min(goal, margin * std::ranges::min(bearable_residuals(wanted)));
        const bool exhaustive = task_.size == op_.range().global;
        const bool settled = exhaustive || has_reached(estimate, goal);
        if (!settled && truncate(form_.columns_to_keep(task_.count, wanted))) return {};

        const double excess = check_pairs(wanted);
        if (excess <= 1) {
            if (exhaustive || (others_are_ruled_out() && displacing_values().empty())) return EigenOutcome::converged;
            if (settled && lock(wanted)) return {};
            return end_of_search();
        }
        if (!settled) return EigenOutcome::step_limit;
        const bool improves = excess < least_excess_ / 2 && std::isfinite(excess);
        least_excess_ = std::min(least_excess_, excess);
        if (!improves) return obstacle_;
        if (start_again(wanted)) return {};
        return EigenOutcome::step_limit;
    }

    std::optional<EigenOutcome> go_on_searching() {
        double shortfall = 0;
        for (const ComplexDouble value : displacing_values()) {
            shortfall = std::max(shortfall, needed_growth(op_.range().global) - filter_->log_growth(value));
        }
        const int first = form_.whole(static_cast<int>(found_.values.size()));
        const int end = form_.whole(first + 1);
        const double estimate = form_.residual(first, end);
        show_progress(estimate, estimate * std::exp(-shortfall));
        const bool no_copies = context_.ranks().all(shortfall == 0);
        if (others_are_ruled_out() && no_copies) return EigenOutcome::converged;
        if (truncate(form_.columns_to_keep(task_.count, end))) return {};
        return end_of_search();
    }

    [[nodiscard]] EigenOutcome end_of_search() const {
        return others_ruled_out_ ? EigenOutcome::step_limit_in_search : EigenOutcome::not_shown_best;
    }

    // Three ways to restart. Each does nothing, and gives false, if the cycle after it would pass the step limit.

    bool truncate(int kept) {
        if (!restart_with(kept)) return false;
        if (filter_) filter_->truncate(kept);
        const Block<T> v = arnoldi_->vectors();
        combine(form_.q(kept), kept);
        for (int j = 0; j < kept; ++j) copy_column(spare_.column(j), v.column(j));
        copy_column(v.column(task_.size), v.column(kept));
        form_.write_truncated(arnoldi_->hessenberg(), kept);
        return true;
    }

    bool lock(int kept) {
        if (!truncate(kept)) return false;
        for (int j = 0; j < kept; ++j) arnoldi_->hessenberg()(kept, j) = 0;
        arnoldi_->randomise(kept);
        filter_.emplace(form_.values(kept));
        searching_ = true;
        return true;
    }

    /// Rounding has taken the decomposition away from the operator. The sum of the wanted vectors starts a new one.
    bool start_again(int wanted) {
        if (!restart_with(0)) return false;
        std::vector<T> sum(task_.size, T{0});
        for (int k = 0; k < task_.size * wanted; ++k) sum[k % task_.size] += form_.q(wanted)[k];
        combine(sum, 1);
        if ((basis_.kind == BasisKind::sstep || basis_.kind == BasisKind::incomplete) && basis_.block_steps > 1) {
            basis_.block_steps = 1;
            basis_.matrix_powers = false;
            arnoldi_.emplace(op_, task_.size, basis_);
            found_.notes.emplace_back("the basis went over to single steps, because its blocks had lost accuracy");
        }
        arnoldi_->start(spare_.column(0));
        filter_.reset();
        searching_ = others_ruled_out_ = false;
        return true;
    }

    bool restart_with(int kept) {
        if (stopped_ || kept >= task_.size || found_.steps + task_.size - kept > task_.max_steps) return false;
        kept_ = kept;
        ++found_.restarts;
        return true;
    }

    [[nodiscard]] int most_kept() const { return std::max(task_.count + 4, (task_.count + task_.size) / 2 + 1); }

    // Judging.

    [[nodiscard]] double merit_of(ComplexDouble value) const { return merit(task_.which, value, !is_complex<T>); }

    /// What rtol is relative to, for a vector on rows of the given size. No entry of S exceeds ‖A‖, so `norm_` errs on
    /// the strict side.
    [[nodiscard]] double scale(ComplexDouble value, double rows) const {
        const double size = magnitude(value);
        const double meaningful = std::max(allowance_by_value * size, allowance_by_rows * rows);
        return std::max(size, std::min(allowance_by_norm * norm_, meaningful) * allowance_unit());
    }
    [[nodiscard]] double allowance_unit() const { return usual_rtol / std::max(task_.rtol, usual_rtol); }
    [[nodiscard]] double tolerance(ComplexDouble value, double rows) const {
        return std::max(task_.rtol * scale(value, rows), task_.atol);
    }
    [[nodiscard]] double tolerance_of_found(int j) const { return tolerance(found_.values[j], found_rows_[j]); }

    /// The iteration claims only so much for rounding as the typical rows cause, and nothing for a zero.
    [[nodiscard]] double aim(ComplexDouble value) const {
        const double typical = task_.rtol * allowance_by_norm * rows_.typical() * allowance_unit();
        return std::min(tolerance(value, 0), std::max({task_.rtol * magnitude(value), task_.atol, typical}));
    }

    /// Five digits or, for a zero, six beside the rows.
    [[nodiscard]] double accuracy(ComplexDouble value) const {
        return std::max({1e-5 * magnitude(value), 1e-6 * rows_.typical(), 10 * tolerance(value, rows_.typical())});
    }

    [[nodiscard]] std::vector<double> bearable_residuals(int count) const {
        std::vector<double> accuracies(count, HUGE_VAL);
        if (task_.hermitian) return accuracies;
        for (int j = 0; j < count; ++j) accuracies[j] = accuracy(form_.value(j));
        return form_.bearable_residuals(context_.ranks(), accuracies);
    }

    [[nodiscard]] bool has_reached(double estimate, double goal) {
        const double attainable = std::max(goal, epsilon<T> * norm_);
        show_progress(estimate, attainable);
        return estimate <= attainable;
    }

    void show_progress(double estimate, double goal) {
        const double unit = scale(form_.value(task_.count - 1), rows_.typical());
        if (task_.progress && unit > 0) stopped_ = task_.progress(found_.steps, estimate / unit, goal / unit);
    }

    [[nodiscard]] bool outranks(ComplexDouble value, int found) const {
        return merit_of(value) > merit_of(found_.values[found]) + tolerance_of_found(found);
    }

    /// The values found of which another copy would displace the last one.
    [[nodiscard]] std::vector<ComplexDouble> displacing_values() const {
        std::vector<ComplexDouble> values;
        for (int j = 0; j + 1 < task_.count; ++j) {
            if (outranks(found_.values[j], task_.count - 1)) values.push_back(found_.values[j]);
        }
        return values;
    }

    /// Whether it has been shown that, but for copies of those found, no eigenvalue outranks the last. That one is a
    /// root of the filter, so the region keeps a little away from it.
    bool others_are_ruled_out() {
        if (others_ruled_out_ || !filter_) return others_ruled_out_;
        const int last = task_.count - 1;
        const double distance =
            std::min(10 * found_.residuals[last] / chance_of_missing,
                     usual_rtol * scale(found_.values[last], found_rows_[last]) / chance_of_missing);
        const WantedRegion region{task_.which,
                                  merit_of(found_.values[last]) + std::max(distance, tolerance_of_found(last)),
                                  !is_complex<T>, task_.hermitian};
        others_ruled_out_ =
            context_.ranks().all(filter_->grows_over(region, found_.values, needed_growth(op_.range().global)));
        return others_ruled_out_;
    }

    [[nodiscard]] bool search_found_more() const {
        for (int j = 0; j < task_.count; ++j) {
            if (outranks(form_.value(j), j)) return true;
        }
        return false;
    }

    /// Forms the wanted Ritz pairs and measures them with real products. They become the result, unless an earlier
    /// check that failed did better. Returns the worst ratio of a residual to its tolerance.
    double check_pairs(int wanted) {
        const MessageCounts before = context_.collectives().counts();
        std::vector<T> weights = form_.eigenvectors(context_.ranks(), wanted);
        // V is orthonormal to working precision only, so the lengths are measured too.
        combine(weights, wanted);
        std::vector<double> residuals(wanted);
        std::vector<double> rows(wanted);
        const std::vector<double> bearable = bearable_residuals(wanted);
        double excess = 0;
        EigenOutcome obstacle = EigenOutcome::ill_conditioned;
        for (int first = 0, end = 0; first < wanted; first = end) {
            end = form_.whole(first + 1);
            double length = 0;
            for (int j = first; j < end; ++j) length = std::hypot(length, norm(context_, spare_.column(j), op_.rows()));
            for (int k = first * task_.size; k < end * task_.size; ++k) weights[k] = weights[k] / length;
            const double residual = residual_of(first, end, spare_.column(wanted)) / length;
            std::fill(&residuals[first], residuals.data() + end, residual);
            std::fill(&rows[first], rows.data() + end, rows_.under(spare_.part(first, end - first)));
            if (residual == 0) continue;
            const double allowed = tolerance(form_.value(first), rows[first]);
            excess = std::max(excess, std::fmin(residual / std::min(allowed, bearable[first]), HUGE_VAL));
            if (residual <= allowed || obstacle == EigenOutcome::badly_scaled) continue;
            const bool by_scaling = allowed < tolerance(form_.value(first), norm_);
            obstacle = by_scaling ? EigenOutcome::badly_scaled : EigenOutcome::stagnation;
        }
        messages_of_checks_ += context_.collectives().counts() - before;
        if (!searching_ && excess > least_excess_) return excess;

        weights_.upload(weights);
        device_.combine_columns(arnoldi_->vectors().part(0, task_.size), weights_.data(),
                                found_.vectors.part(0, wanted));
        found_.values = form_.values(wanted);
        if (!task_.hermitian) found_.estimated_conditions = form_.conditions(context_.ranks(), wanted);
        found_.relative_residuals.assign(wanted, 0);
        for (int j = 0; j < wanted; ++j) {
            if (residuals[j] != 0) found_.relative_residuals[j] = residuals[j] / scale(form_.value(j), rows[j]);
        }
        found_.residuals = std::move(residuals);
        found_rows_ = std::move(rows);
        obstacle_ = obstacle;
        return excess;
    }

    /// ‖A x - λ x‖, where x is one spare column or, for a conjugate pair, two.
    double residual_of(int first, int end, T* work) {
        const ComplexDouble value = form_.value(first);
        // For a pair, A [x y] = [x y] [re im; -im re].
        weights_.upload(end - first == 1 ? std::vector<T>{from_parts<T>(value.re, value.im)}
                                         : std::vector<T>{value.re, -value.im, value.im, value.re});
        double residual = 0;
        for (int j = first; j < end; ++j) {
            op_.apply(spare_.column(j), work);
            device_.subtract_columns(spare_.part(first, end - first), weights_.data() + 2 * (j - first), work);
            residual = std::hypot(residual, norm(context_, work, op_.rows()));
        }
        return residual;
    }

    // Plumbing.

    /// The first `count` spare columns = V weights.
    void combine(std::span<const T> weights, int count) {
        weights_.upload(weights);
        device_.combine_columns(arnoldi_->vectors().part(0, task_.size), weights_.data(), spare_.part(0, count));
    }

    void copy_column(const T* from, T* to) { device_.copy(to, from, op_.rows() * sizeof(T)); }

    Operator<T>& op_;
    const Context& context_;
    Device& device_;
    const EigenTask& task_;
    BasisSettings basis_;
    SchurForm<T> form_;
    RowScales<T> rows_;
    std::optional<Arnoldi<T>> arnoldi_;
    std::optional<FilterPolynomial> filter_{std::in_place};  ///< unless the start was not random
    Vectors<T> spare_;
    Buffer<T> weights_;
    RitzPairs<T> found_;
    std::vector<double> found_rows_;                    ///< the size of the rows that each of its vectors lies on
    EigenOutcome obstacle_ = EigenOutcome::stagnation;  ///< why its pairs failed their check, if they did
    MessageCounts messages_of_checks_;
    int kept_ = 0;
    bool searching_ = false;  ///< the pairs in found_ are locked
    bool others_ruled_out_ = false;
    bool stopped_ = false;
    double norm_ = 0;                 ///< a lower bound on ‖A‖
    double least_excess_ = HUGE_VAL;  ///< among the checks that failed
};

}  // namespace

template <Scalar T>
RitzPairs<T> krylov_schur(Operator<T>& op, const T* diagonal, const EigenTask& task, Block<T> start) {
    return KrylovSchur<T>(op, diagonal, task).run(start);
}

template <Scalar T>
void add_up_in_turn(const Context& context, Block<T> x, Block<T> sums) {
    if (x.columns == 0) return;
    std::vector<T> ones(x.columns * sums.columns, T{0});
    for (int j = 0; j < x.columns; ++j) ones[j % sums.columns * x.columns + j] = 1;
    Buffer<T> weights = Workers(context).allocate<T>(std::ssize(ones));
    weights.upload(ones);
    context.device().combine_columns(x, weights.data(), sums);
}

#define INSTANTIATE(T)                                                                      \
    template RitzPairs<T> krylov_schur(Operator<T>&, const T*, const EigenTask&, Block<T>); \
    template void add_up_in_turn(const Context&, Block<T>, Block<T>);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
