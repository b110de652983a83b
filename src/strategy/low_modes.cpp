// The preconditioner is that of A - σ M for a σ below the spectrum. It starts at 0, which needs no second matrix, and
// moves once the Ritz values show that this is singular, indefinite or too far away.
#include "strategy/low_modes.hpp"

#include <numeric>

#include "core/errors.hpp"
#include "eigen/lobpcg.hpp"
#include "linalg/null_space.hpp"
#include "linalg/vector_kernels.hpp"
#include "linalg/vectors.hpp"
#include "precond/interruption.hpp"
#include "strategy/block_inverse.hpp"
#include "strategy/eigen_outcome.hpp"
#include "strategy/krylov_pairs.hpp"

namespace krylith {
namespace {

/// Up to so many rows, or so many for each pair, LAPACK is quicker than any iteration.
constexpr Index dense_rows = 150;
constexpr Index dense_rows_for_each = 3;
/// The dense work of a step grows with the square of the window.
constexpr int widest_window = 24;
/// A rate of convergence is that of so many steps.
constexpr int steps_for_rate = 10;
/// With more iterations than this to come, a poor shift is worth another set-up.
constexpr double worth_a_set_up = 40;
constexpr int most_set_ups = 16;
constexpr int most_searches = 6;
/// Steps without any gain, after which the last preconditioner is given up.
constexpr int most_idle_steps = 300;

enum class Ending { converged, stopped, iteration_limit, stagnation, badly_scaled, missing, not_meant };

template <Scalar T>
class LowModes {
    using Fault = typename Lobpcg<T>::Fault;

public:
    LowModes(const Pencil<T>& pencil, const Settings& settings, const EigenRequest<T>& request, double sign)
        : pencil_(pencil),
          settings_(settings),
          request_(request),
          sign_(sign),
          check_(pencil.check()),
          workers_(pencil.context()),
          atol_(std::ldexp(settings.atol, -pencil.exponent())),
          inverse_(pencil, settings, request.hints, request.count) {}

    std::optional<Eigenpairs<T>> run() && {
        const MessageCounts before = pencil_.context().collectives().counts();
        const Ending ending = solves_densely() ? Ending::converged : iterate();
        if (ending == Ending::not_meant || (ending == Ending::converged && !has_smallest_magnitudes())) return {};
        const MessageCounts messages = pencil_.context().collectives().counts() - before;
        report_.communication = {messages.reductions, messages.halo_exchanges};
        return conclude(ending);
    }

private:
    [[nodiscard]] Index rows() const { return check_.range().global; }
    [[nodiscard]] bool wants_magnitudes() const { return request_.which == Which::smallest_magnitude; }

    bool solves_densely() {
        const bool named = settings_.preconditioner != nullptr || request_.hints.preconditioner;
        if (named || rows() > std::max(dense_rows, dense_rows_for_each * request_.count)) return false;
        modes_ = dense_modes(check_, request_.count, sign_);
        return verify();
    }

    Ending iterate() {
        std::optional<Ending> ending;
        try {
            const Interruption interruption(request_.stop);
            ending = begin();
            while (!ending) ending = step();
        } catch (const Interrupted&) {
            ending = Ending::stopped;
        }
        if (ending == Ending::stopped || ending == Ending::iteration_limit || ending == Ending::stagnation) {
            modes_ = method_->modes();
            verify();
        }
        return *ending;
    }

    std::optional<Ending> begin() {
        const double for_each = Lobpcg<T>::vectors_for_each * sizeof(T) * static_cast<double>(check_.range().count + 1);
        const double room = workers_.ranks().min(static_cast<double>(workers_.device().free_bytes()) / 3 / for_each);
        const int window = std::min(request_.count, static_cast<int>(std::clamp<double>(room, 2, widest_window)));
        method_.emplace(check_,
                        LobpcgTask{request_.count, sign_, settings_.rtol, atol_, window, pencil_.rows_with_mass()});
        if (const KnownVectors<T>& start = request_.start; start.count > 0) {
            method_->start(start.count, [&](int j, T* column) {
                pencil_.system().upload(start.values + j * pencil_.system().user_rows(), column);
                normalise_exponent(pencil_.context(), column, check_.range().count, "a start vector");
            });
        }
        // A good preconditioner of an indefinite matrix may damp its negative modes just as it does the high ones.
        locating_ = check_.shows_negative(pencil_.a(), sign_);
        if (locating_ && wants_magnitudes()) return Ending::not_meant;
        if (locating_) return {};
        // On a mesh of any dimension, this is below the first eigenvalue that is not zero, or near it.
        const bool is_free = find_constant_null_vectors(pencil_.a(), true).right;
        move_shift(is_free ? -check_.typical_value() / static_cast<double>(rows()) : 0);
        return {};
    }

    std::optional<Ending> step() {
        Lobpcg<T>& method = *method_;
        if (report_.iterations >= settings_.max_iterations) return Ending::iteration_limit;
        const int locked = method.locked();
        method.step([&](Block<T> r, std::span<const double> sizes, Block<T> w) { inverse_.apply(r, sizes, w); });
        ++report_.iterations;
        ++attempt_steps_;
        if (method.fault() == Fault::indefinite_mass) {
            refuse(
                "the mass matrix is indefinite, though its diagonal is positive, so the lowest eigenvalues need not be "
                "real; check its assembly");
        }
        if (method.fault() == Fault::unbounded) return Ending::not_meant;
        if (method.locked() != locked) digits_.clear();
        digits_.push_back(digits_.empty() ? method.digits_left() : std::min(method.digits_left(), digits_.back()));
        report_.residual_history.push_back(std::min(method.residual(), 1e300));
        show_progress();
        if (request_.stop && request_.stop()) return Ending::stopped;
        if (method.values().empty()) return idle() ? std::optional(Ending::stagnation) : std::nullopt;

        const double fall = lowest_ - method.values().front();
        lowest_ = std::min(lowest_, method.values().front());
        if (wants_magnitudes() && method.locked() == 0 && -lowest_ > method.values().back() + 100 * method.rounding() &&
            std::ssize(method.values()) >= request_.count)
            return Ending::not_meant;
        if (method.has_converged()) return finish();
        if (const int found = method.locked() + static_cast<int>(method.values().size());
            found < request_.count && found < method.locked() + method.wanted_in_window() &&
            digits_.size() > 3 * steps_for_rate) {
            refuse("--count is {}, but the mass matrix is singular, and only {} eigenvalues are finite", request_.count,
                   found);
        }
        steer(std::max(fall, 0.0));
        return idle() ? std::optional(Ending::stagnation) : std::nullopt;
    }

    [[nodiscard]] bool idle() const {
        return digits_.size() > most_idle_steps && digits_.back() > digits_[digits_.size() - most_idle_steps] - 0.1;
    }

    /// The iterations that the window still needs, at the latest rate. Zero until there is one.
    [[nodiscard]] double iterations_left() const {
        const auto span = std::max<std::size_t>(steps_for_rate, digits_.size() / 2);
        if (digits_.size() <= span + 2) return 0;
        return digits_.back() * static_cast<double>(span) /
               std::max(0.0, digits_[digits_.size() - 1 - span] - digits_.back());
    }

    /// The same for all windows.
    [[nodiscard]] double with_later_windows(double iterations) const {
        const double later = request_.count - method_->locked() - method_->wanted_in_window();
        if (later == 0) return iterations;
        return iterations + (iterations + static_cast<double>(digits_.size())) * later / method_->wanted_in_window();
    }

    void show_progress() {
        if (!request_.observer) return;
        const double left = iterations_left() > 0 ? with_later_windows(iterations_left()) : HUGE_VAL;
        request_.observer(
            {std::min(method_->converged(), request_.count), report_.iterations, report_.residual_history.back(),
             method_->has_converged() ? 0 : left * since_set_up_.seconds() / static_cast<double>(attempt_steps_),
             "lobpcg", std::string(inverse_.type().name)});
    }

    /// Changes the shift or the preconditioner, if that pays. The lowest Ritz value has just fallen by `fall`.
    void steer(double fall) {
        const Lobpcg<T>& method = *method_;
        const std::vector<double>& values = method.values();
        const double noise = 100 * method.rounding();
        const double first_guard =
            values[std::min<std::size_t>(method.wanted_in_window(), values.size() - 1)] - lowest_;
        const double usual_spread = check_.typical_value() / static_cast<double>(rows());
        // Where all are zero modes, a shift as small as their spread would only magnify rounding.
        const double spread = first_guard > noise               ? first_guard
                              : values.back() - lowest_ > noise ? values.back() - lowest_
                                                                : usual_spread;
        const double above = lowest_ - sigma_;
        const double left = iterations_left();
        if (set_ups_ >= most_set_ups) return;
        if (locating_) {
            constexpr int most_steps = 100;
            locating_ = attempt_steps_ < most_steps && !(lowest_ < 0 && fall < -0.01 * lowest_);
            if (!locating_) move_shift(std::min(lowest_, 0.0) - std::max(0.2 * std::fabs(lowest_), 0.05 * spread));
        } else if (above < noise / 2 || (above < 1e-4 * spread && left > worth_a_set_up)) {
            // Early Ritz values say little of the spread.
            const double modest = std::min(0.05 * spread, left > 0 ? HUGE_VAL : usual_spread);
            move_shift(lowest_ - std::max({modest, -above, 10 * noise}));
        } else if (const double near = std::max({0.3 * spread, 10 * fall, 10 * noise});
                   left > worth_a_set_up && above > 10 * near) {
            move_shift(lowest_ - near);
        } else if (left > 0) {
            const std::string name(inverse_.type().name);
            const Stopwatch watch;
            if (!inverse_.give_way(left > worth_a_set_up ? with_later_windows(left) : left,
                                   std::max(1, method.moving())))
                return;
            end_attempt(name, std::isfinite(left) ? fmt::format("about {:.0f} more iterations were to come", left)
                                                  : "the residuals had stopped falling");
            restart_clocks(watch);
        }
    }

    void move_shift(double sigma) {
        if (attempt_steps_ > 0)
            end_attempt(std::string(inverse_.type().name), "the Ritz values called for another shift");
        const Stopwatch watch;
        inverse_.set_up(sign_ * (sigma_ = sigma));
        for (double depth = 0;
             !wants_magnitudes() && set_ups_ < most_set_ups && (depth = inverse_.hidden_depth(sign_)) > 0; ++set_ups_)
            inverse_.set_up(sign_ * (sigma_ -= 2 * depth));
        restart_clocks(watch);
    }

    void restart_clocks(const Stopwatch& of_set_up) {
        ++set_ups_;
        report_.seconds.setup += of_set_up.seconds();
        digits_.clear();
        since_set_up_.lap();
    }

    void end_attempt(std::string preconditioner, std::string ending) {
        report_.attempts.push_back({"lobpcg", std::move(preconditioner), std::exchange(attempt_steps_, 0),
                                    report_.residual_history.empty() ? 1 : report_.residual_history.back(),
                                    std::move(ending)});
    }

    /// Once the method claims convergence. Gives nothing if it has to go on.
    std::optional<Ending> finish() {
        modes_ = method_->modes();
        const bool accurate = verify();
        const std::optional<Index> missing = accurate && inverse_.type().exact ? missing_modes() : std::nullopt;
        report_.proved_complete = missing == 0;
        if (accurate && missing.value_or(0) <= 0) return Ending::converged;
        if (++searches_ > most_searches + (accurate ? request_.count : 0))
            return accurate ? Ending::missing : Ending::stagnation;
        modes_ = {};
        if (accurate) {
            if (std::exchange(has_missed_, true) == false)
                report_.notes.emplace_back("the inertia showed that eigenvalues were missing, so the search went on");
            double distance = std::max(method_->values().back() - sigma_, method_->rounding());
            double sigma = sigma_;
            for (int trial = 0; trial < most_set_ups && modes_below(sigma).value_or(0) > 0; ++trial)
                sigma = sigma_ - (distance *= 8);
            if (sigma < sigma_ && wants_magnitudes()) return Ending::not_meant;
            if (sigma < sigma_) move_shift(sigma);
        }
        method_->search_on(accurate);
        digits_.clear();
        return {};
    }

    [[nodiscard]] std::optional<Index> modes_below(double value) const {
        const std::optional<Index> negative = count_below(pencil_, settings_, sign_ * value, request_.stop);
        return negative && sign_ < 0 ? rows() - *negative : negative;
    }

    /// Below a point just under the last value, which keeps clear of all that were found.
    [[nodiscard]] std::optional<Index> missing_modes() const {
        const std::vector<double>& values = modes_.values;
        const double margin = std::max(
            {std::max(1e-6, 10 * settings_.rtol) * std::fabs(values.back()), 10 * atol_, 1000 * method_->rounding()});
        Index below = std::ssize(values) - 1;
        while (below > 0 && values[below] - values[below - 1] < 2 * margin) --below;
        const std::optional<Index> counted = modes_below(values[below] - margin);
        return counted ? std::optional(*counted - below) : std::nullopt;
    }

    /// Measures the modes with real products. True if they are all there, and meet the tolerance.
    bool verify() {
        const auto count = static_cast<int>(modes_.values.size());
        const int width = std::min(count, max_batch);
        const Vectors<T> products = workers_.vectors<T>(check_.range().count, 2 * width);
        std::vector<double> values = modes_.values;
        for (double& value : values) value *= sign_;
        inverse_.settle_penalties(modes_.vectors.part(0, count), values);
        norms_.clear();
        for (int first = 0; first < count; first += width) {
            const Block<T> x = modes_.vectors.part(first, std::min(width, count - first));
            const Block<T> ax = products.part(0, x.columns);
            const Block<T> mx = products.part(width, x.columns);
            check_.apply_a(x, ax);
            check_.apply_m(x, mx);
            std::ranges::copy(check_.measure(std::span(values).subspan(first, x.columns), x, ax, mx, ax),
                              std::back_inserter(norms_));
        }
        return count == request_.count &&
               std::ranges::all_of(norms_, [&](const PairNorms& norms) { return relative(norms) <= settings_.rtol; });
    }

    [[nodiscard]] double relative(const PairNorms& norms) const {
        return check_.relative(norms, settings_.rtol, atol_);
    }

    /// The lowest values are also the smallest, unless a negative one outweighs the last.
    [[nodiscard]] bool has_smallest_magnitudes() const {
        const double rounding = 1e-12 * squared(norms_.front().vector);
        return !wants_magnitudes() || request_.count == pencil_.rows_with_mass() ||
               -modes_.values.front() <= std::max(modes_.values.back(), 0.0) + rounding;
    }

    [[nodiscard]] std::string diagnosis_of(Ending ending) const {
        switch (ending) {
            case Ending::iteration_limit:
                return "the iteration limit was reached; raise --max-iterations, or name a stronger --precond";
            case Ending::stagnation:
                return fmt::format(
                    "the residuals stopped falling at {:.1e}; raise --rtol, or name a stronger --precond",
                    report_.relative_residual);
            case Ending::badly_scaled:
                return badly_scaled_diagnosis;
            case Ending::missing:
                return "these are eigenpairs, but the inertia of the factors shows lower ones that were not found; ask "
                       "for them by a --shift, or raise --count";
            case Ending::stopped:
                return "the run was stopped; these are the best pairs so far";
            default:
                return {};
        }
    }

    Eigenpairs<T> conclude(Ending ending) {
        if (ending == Ending::converged && check_.are_hidden(norms_, atol_)) {
            ending = Ending::badly_scaled;
            report_.proved_complete = false;
        }
        std::vector<int> order(modes_.values.size());
        std::iota(order.begin(), order.end(), 0);
        if (wants_magnitudes()) std::ranges::stable_sort(order, {}, [&](int j) { return std::fabs(modes_.values[j]); });
        const bool is_dense = !method_;
        const std::string preconditioner(is_dense ? "none" : inverse_.type().name);
        method_.reset();
        Vectors<T> vectors = workers_.vectors<T>(check_.range().count, static_cast<int>(order.size()));
        const double to_user_mass = std::exp2(-0.5 * pencil_.mass_exponent());
        report_.relative_residual = order.empty() ? 1 : 0;
        for (const int j : order) {
            workers_.device().run(check_.range().count,
                                  Rescale<T>{modes_.vectors.column(j),
                                             vectors.column(static_cast<int>(report_.values.size())), 0, to_user_mass});
            const double value = std::ldexp(sign_ * modes_.values[j], pencil_.exponent());
            if (!std::isfinite(value)) refuse("an eigenvalue is beyond double precision; scale the matrix down");
            report_.values.emplace_back(value);
            report_.residuals.push_back(std::ldexp(norms_[j].plain_residual * to_user_mass, pencil_.a_exponent()));
            report_.relative_residuals.push_back(relative(norms_[j]));
            raise_to(report_.relative_residual, relative(norms_[j]));
        }
        report_.converged = ending == Ending::converged;
        report_.reason = report_.converged                   ? "converged"
                         : ending == Ending::stopped         ? "stopped"
                         : ending == Ending::iteration_limit ? "iteration_limit"
                                                             : "stagnation";
        report_.diagnosis = diagnosis_of(ending);
        if (!is_dense) end_attempt(preconditioner, report_.reason);
        report_.method = is_dense ? "dense" : "lobpcg";
        report_.preconditioner = preconditioner;
        report_.basis = "none";
        report_.precision = word_for("precision", inverse_.is_in_single());
        report_.choice =
            is_dense ? "the matrix is tiny, so LAPACK" : "the low end of a definite pencil is wanted, so lobpcg";
        if (!inverse_.choice().empty()) report_.choice += "; " + inverse_.choice();
        pencil_.system().describe(report_);
        report_.settings = settings_.options;
        report_.settings.set("device", report_.device);
        report_.notes.insert(report_.notes.begin(), pencil_.context().notes().begin(), pencil_.context().notes().end());
        if (!inverse_.account().empty()) report_.notes.push_back(inverse_.account());
        workers_.device().wait();
        report_.seconds.solve = workers_.ranks().max(watch_.seconds() - report_.seconds.setup);
        report_.seconds.setup = workers_.ranks().max(report_.seconds.setup);
        return {std::move(report_), 0, std::move(vectors)};
    }

    const Stopwatch watch_;
    const Pencil<T>& pencil_;
    const Settings& settings_;
    const EigenRequest<T>& request_;
    double sign_;
    const PairCheck<T>& check_;
    Workers workers_;
    double atol_;
    BlockInverse<T> inverse_;
    std::optional<Lobpcg<T>> method_;

    double sigma_ = 0;
    double lowest_ = HUGE_VAL;  ///< of all Ritz values so far
    bool locating_ = false;  ///< the pencil is indefinite, and the diagonal serves until its lowest value has settled
    int set_ups_ = 0;
    int searches_ = 0;
    bool has_missed_ = false;
    Index attempt_steps_ = 0;
    Stopwatch since_set_up_;
    std::vector<double> digits_;  ///< the fewest that were left, after each step with this preconditioner and window

    Modes<T> modes_;
    std::vector<PairNorms> norms_;
    EigenReport report_;
};

}  // namespace

template <Scalar T>
std::optional<Eigenpairs<T>> low_modes(const Pencil<T>& pencil, const Settings& settings,
                                       const EigenRequest<T>& request, double sign) {
    return LowModes<T>(pencil, settings, request, sign).run();
}

#define INSTANTIATE(T) \
    template std::optional<Eigenpairs<T>> low_modes(const Pencil<T>&, const Settings&, const EigenRequest<T>&, double);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
