#include "eigen/band_krylov_schur.hpp"

#include "eigen/pair_check.hpp"

namespace krylith {

template <Scalar T>
BandKrylovSchur<T>::BandKrylovSchur(Operator<T>& op, Operator<T>* b, BandTask<T> task, Block<T> start)
    : op_(op),
      ranks_(op.context().ranks()),
      task_(std::move(task)),
      arnoldi_(op, b, task_.size, task_.width, task_.seed) {
    make_spare();
    vectors_ = Workers(op.context()).vectors<T>(op.rows(), task_.count + 1);
    const Block<T> sums = spare_.part(0, std::min(start.columns, task_.width));
    add_up_in_turn(op.context(), start, sums);
    widen(task_.width, sums);
}

template <Scalar T>
EigenOutcome BandKrylovSchur<T>::converge() {
    double least_excess = HUGE_VAL;
    for (bool looked = filter_.has_value(); looked || advance(wanted()); looked = false) {
        filter_.reset();
        if (form_.order() < task_.count && !is_exhaustive()) continue;
        const int count = wanted();
        if (count == 0) return EigenOutcome::stagnation;
        if (task_.hermitian && lock_dominant(count)) continue;
        if (!has_settled()) continue;

        const double excess = check_pairs();
        if (excess <= 1) return EigenOutcome::converged;
        const double estimate = form_.residual(0, count);
        if (estimate <= floor() || !(excess < least_excess / 2)) return EigenOutcome::stagnation;
        least_excess = excess;
        strictness_ *= estimate / goal(count) / (2 * excess);
    }
    check_pairs();
    return EigenOutcome::step_limit;
}

template <Scalar T>
EigenOutcome BandKrylovSchur<T>::search() {
    while (!is_exhaustive() && std::isfinite(bar_of(task_.count - 1))) {
        const int kept = static_cast<int>(values_.size());
        lock(kept);
        const double length = widen(1);
        filter_.emplace(values_);
        if (task_.purifies && length > 0) filter_->add_product(length);
        // A Ritz value of an operator that is not normal may outrank those found, and vanish again.
        for (bool has_more = false; !has_more;) {
            if (!advance(form_.whole(std::min(kept + 1, form_.order())))) return EigenOutcome::not_shown_best;
            if (found_more()) {
                has_more = task_.hermitian || has_settled();
                continue;
            }
            const double shortfall = is_exhaustive() ? 0 : ranks_.max(shortfall_of_search());
            if (task_.progress) task_.progress(task_.count, std::exp(shortfall));
            if (shortfall == 0) return EigenOutcome::converged;
        }
        if (const EigenOutcome outcome = converge(); outcome != EigenOutcome::converged) return outcome;
    }
    return EigenOutcome::converged;
}

template <Scalar T>
void BandKrylovSchur<T>::salvage() {
    if (have_passed_ || arnoldi_.order() == 0) return;
    form_ = SchurForm<T>(arnoldi_.order(), arnoldi_.width());
    form_.compute(ranks_, arnoldi_.projection(), task_.hermitian, task_.which, task_.offset);
    take_pairs(false);
}

template <Scalar T>
double BandKrylovSchur<T>::widen(int count, Block<T> start) {
    if (task_.purifies) steps_ += count;
    return arnoldi_.widen(count, task_.purifies, start);
}

template <Scalar T>
void BandKrylovSchur<T>::make_spare() {
    spare_ = {};
    spare_ = Workers(op_.context())
                 .vectors<T>(op_.rows(), std::max({task_.count + 4, (task_.count + task_.size) / 2 + 1, task_.width}));
}

/// To the next Schur form, through a restart that keeps the `needed` columns if the subspace is full. False, with
/// nothing done, at the step limit.
template <Scalar T>
bool BandKrylovSchur<T>::advance(int needed) {
    const auto may_step = [&] { return steps_ + arnoldi_.width() <= task_.max_steps; };
    if (!may_step() && form_.order() == arnoldi_.order()) return false;
    constexpr int patience = 6;
    if (arnoldi_.is_full() && ++cycles_ > patience && task_.size < task_.most_size) {
        task_.size = std::min(2 * task_.size, task_.most_size);
        arnoldi_.enlarge(task_.size);
        make_spare();
        cycles_ = 0;
    }
    if (arnoldi_.is_full()) {
        const int kept = form_.columns_to_keep(task_.count, needed);
        if (filter_) filter_->truncate(kept);
        arnoldi_.truncate(form_, kept, spare_.block());
        ++restarts_;
    }
    // The cost of a Schur form grows with the cube of its order.
    constexpr int large = 64;
    const int next_look = arnoldi_.order() + (arnoldi_.order() < large ? 1 : arnoldi_.order() / 8);
    while (arnoldi_.order() < next_look && !is_exhaustive() && !arnoldi_.is_full() && may_step()) {
        steps_ += arnoldi_.width();
        const double length = arnoldi_.step();
        if (filter_) filter_->add_step(length);
    }
    form_ = SchurForm<T>(arnoldi_.order(), arnoldi_.width());
    if (form_.order() == 0) return is_exhaustive();
    form_.compute(ranks_, arnoldi_.projection(), task_.hermitian, task_.which, task_.offset);
    if (filter_) filter_->set_ritz_values(form_.values(form_.order()));
    return true;
}

template <Scalar T>
void BandKrylovSchur<T>::lock(int kept) {
    arnoldi_.truncate(form_, kept, spare_.block());
    arnoldi_.lock();
    cycles_ = 0;
    ++restarts_;
}

/// The rounding of values that dwarf the others, as those at the pole do, hides the others for as long as the vectors
/// have a part of theirs. So they are locked as soon as they have converged, and the rest begins anew.
template <Scalar T>
bool BandKrylovSchur<T>::lock_dominant(int wanted) {
    constexpr double dwarfs = 1e6;
    constexpr double near_the_largest = 1e-3;
    constexpr double exact = 1e-12;
    const double largest = radius();
    if (largest <= dwarfs * magnitude(form_.value(wanted - 1))) return false;
    int kept = 0;
    for (; kept < wanted && magnitude(form_.value(kept)) >= near_the_largest * largest; ++kept) {
        if (form_.residual(kept, kept + 1) > exact * magnitude(form_.value(kept))) return false;
    }
    if (kept <= locked_) return false;
    lock(locked_ = kept);
    widen(task_.width);
    return true;
}

template <Scalar T>
double BandKrylovSchur<T>::spectral_radius() const {
    return magnitude(std::ranges::max(form_.values(form_.order()), {}, magnitude<ComplexDouble>));
}

/// Whether the wanted pairs are worth a check. It shows the progress.
template <Scalar T>
bool BandKrylovSchur<T>::has_settled() const {
    const int count = wanted();
    const double estimate = form_.residual(0, count);
    const double aim = std::max(goal(count), floor());
    int settled = 0;
    while (settled < count && form_.residual(settled, settled + 1) <= aim) ++settled;
    if (task_.progress) task_.progress(settled, estimate > 0 ? estimate / aim : 0);
    return estimate <= aim;
}

/// What rounding in the projection is proportional to. The locked part of a Hermitian one stands apart.
template <Scalar T>
double BandKrylovSchur<T>::radius() const {
    double largest = 0;
    for (int j = locked_; j < form_.order(); ++j) {
        for (int i = 0; i <= j; ++i) raise_to(largest, magnitude(form_.s(i, j)));
    }
    return largest;
}

/// For the residual of all wanted columns, since locking drops that, which then adds to those of the pairs found later.
template <Scalar T>
double BandKrylovSchur<T>::goal(int wanted) const {
    constexpr double margin = 0.2;
    constexpr double accuracy_by_tolerance = 100;
    std::vector<double> tolerances(wanted);
    for (int j = 0; j < wanted; ++j) tolerances[j] = task_.tolerance(form_.value(j));
    double least = std::ranges::min(tolerances);
    if (!task_.hermitian && form_.residual(0, wanted) <= margin * least) {
        for (double& each : tolerances) each *= accuracy_by_tolerance;
        least = std::min(least, std::ranges::min(form_.bearable_residuals(ranks_, tolerances)));
    }
    return strictness_ * margin * least;
}

template <Scalar T>
void BandKrylovSchur<T>::take_pairs(bool purifies) {
    const int count = wanted();
    have_passed_ = false;
    const Block<T> x = vectors_.part(0, count);
    arnoldi_.combine(form_.eigenvectors(ranks_, count), purifies ? spare_.part(0, count) : x);
    if (purifies) apply_in_batches(op_, spare_.part(0, count), x);
    for (int j = 0; j < count && purifies && task_.hermitian; ++j) arnoldi_.orthonormalise(x, j);
    steps_ += purifies ? count : 0;
    values_ = form_.values(count);
    if (!task_.hermitian) conditions_ = form_.conditions(ranks_, count);
}

/// Gives the worst ratio of a residual to what is allowed.
template <Scalar T>
double BandKrylovSchur<T>::check_pairs() {
    if (form_.order() == 0) return HUGE_VAL;
    take_pairs(task_.purifies);
    const double excess = task_.check ? std::ranges::max(task_.check(values_, vectors())) : 0;
    have_passed_ = excess <= 1;
    return excess;
}

template <Scalar T>
double BandKrylovSchur<T>::merit_of(ComplexDouble value) const {
    return merit(task_.which, shifted_further(value, task_.offset), !is_complex<T>);
}

/// The merit that displaces a value that was found.
template <Scalar T>
double BandKrylovSchur<T>::bar_of(int found) const {
    return merit_of(values_[found]) + task_.blur(shifted_further(values_[found], task_.offset));
}

template <Scalar T>
bool BandKrylovSchur<T>::found_more() const {
    for (int j = 0; j < task_.count; ++j) {
        if (merit_of(form_.value(j)) > bar_of(j)) return true;
    }
    return false;
}

/// The logarithm of the growth that the filter still lacks, roughly; zero if it has shown that nothing is missing.
template <Scalar T>
double BandKrylovSchur<T>::shortfall_of_search() const {
    const double needed = needed_growth(op_.range().global);
    const double bar = bar_of(task_.count - 1);
    double shortfall = 0;
    for (const ComplexDouble value : values_) {
        if (merit_of(value) > bar) raise_to(shortfall, needed - filter_->log_growth(value));
    }
    if (shortfall > 0) return shortfall;
    const WantedRegion region{task_.which, bar, !is_complex<T>, task_.hermitian, task_.offset};
    return filter_->grows_over(region, values_, needed) ? 0 : 1;
}

#define INSTANTIATE(T) template class BandKrylovSchur<T>;
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
