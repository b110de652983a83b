// Finds eigenpairs by Krylov-Schur on a spectral transform, and makes sure that they are the wanted ones.
#include "strategy/transformed_pairs.hpp"

#include "core/errors.hpp"
#include "eigen/band_krylov_schur.hpp"
#include "eigen/conditions.hpp"
#include "linalg/vector_kernels.hpp"
#include "linalg/vectors.hpp"
#include "strategy/eigen_outcome.hpp"
#include "strategy/inertia_proof.hpp"
#include "strategy/pole.hpp"

namespace krylith {
namespace {

/// Beyond this ratio of the transformed values, the pole may be to blame for pairs that fail their check.
constexpr double lopsided = 1e3;
constexpr int most_rounds = 6;
constexpr std::uint64_t seeds_of_a_run = 1U << 20U;

[[noreturn]] void refuse_complex_values() {
    refuse(
        "the mass matrix is indefinite though its diagonal is positive, so the eigenvalues need not be real; check "
        "that it is the matrix meant");
}

template <Scalar T>
class TransformedPairs {
public:
    TransformedPairs(const Pencil<T>& pencil, const Settings& settings, const EigenRequest<T>& request)
        : pencil_(pencil),
          context_(pencil.context()),
          settings_(settings),
          request_(request),
          check_(pencil.check()),
          typical_(check_.typical_value()),
          atol_(std::ldexp(settings.atol, -pencil.exponent())),
          size_(subspace_size(settings, request.count, pencil.a().range().global)),
          hermitian_(pencil.hermitian()),
          transform_(pencil, settings, request),
          pole_(pencil, transform_, times_power_of_two(request.shift.value_or(0), -pencil.exponent()),
                request.shift ? side_of(request.which) : 0) {}

    Eigenpairs<T> run() && {
        const MessageCounts before = context_.collectives().counts();
        try {
            outcome_ = solve(uploaded_start(pencil_, request_));
            if (outcome_ == EigenOutcome::converged && !hermitian_) outcome_ = confirm();
            if (outcome_ == EigenOutcome::stagnation && pole_is_far()) {
                diagnosis_ =
                    "--shift is so far from the eigenvalues that its rounding hides them; give a nearer one, or ask "
                    "for an end of the spectrum with --which";
            }
        } catch (const Interrupted&) {
            give_up(EigenOutcome::stopped);
        } catch (const TooSlow& error) {
            give_up(EigenOutcome::stopped);
            diagnosis_ = error.what();
        } catch (const NoRegularPole&) {
            give_up(EigenOutcome::ill_conditioned);
            diagnosis_ =
                "the shifted matrix is singular to working precision all around the shift: the matrix is so far from "
                "normal that rounding alone moves its eigenvalues, or A and M share a null vector";
        } catch (const InnerSolveFailed& failure) {
            give_up(EigenOutcome::stagnation);
            diagnosis_ = "a solve with the shifted matrix failed: " + failure.diagnosis;
        }
        return result(context_.collectives().counts() - before);
    }

private:
    // Converging.

    EigenOutcome solve(Vectors<T> start) {
        request_.shift ? pole_.place(0) : transform_.invert_mass();
        if (pole_.side() != 0 && pole_.leave_out_the_target())
            notes_.emplace_back("the shift is an eigenvalue, which lies on neither side of it");
        require_enough_on_one_side();
        for (int round = 1;; ++round) {
            EigenOutcome outcome = EigenOutcome::stagnation;
            try {
                begin(iteration_, transform_, task(), start.block());
                outcome = iteration_->converge();
                if (outcome == EigenOutcome::converged && std::ssize(values()) >= request_.count) outcome = complete();
            } catch (const InnerSolveFailed&) {
                if (!request_.shift || round > 2) throw;
                pole_.place(-std::max(1e-5 * typical_, 100 * magnitude(pole_.offset())));
                continue;
            }
            if (hermitian_ && iteration_->is_indefinite()) {
                if (request_.shift && request_.shift->im != 0) refuse_complex_values();
                notes_.emplace_back(
                    "the mass matrix is indefinite, so the vectors have unit length and are not M-orthonormal");
                hermitian_ = proved_ = false;
                if (pole_of_run_ != transform_.pole()) transform_.place_pole(*pole_of_run_);
                continue;
            }
            const int found = static_cast<int>(values().size());
            if (iteration_->is_exhaustive() && found < request_.count)
                refuse("--count is {}, but only {} eigenvalues are finite", request_.count, found);
            if (outcome != EigenOutcome::stagnation || round >= most_rounds) return outcome;

            const double least = magnitude(std::ranges::min(iteration_->values(), {}, magnitude<ComplexDouble>));
            if (request_.shift && iteration_->spectral_radius() > lopsided * least && moves_++ < 3) {
                pole_.move_clear_of(values());
            } else if (pole_is_far()) {
                pole_.approach(*pole_of_run_, values());
            } else if (!transform_.inverse()->sharpen()) {
                return outcome;
            }
            start = copy_of(iteration_->vectors());
        }
    }

    [[nodiscard]] bool pole_is_far() const {
        return request_.shift && pole_of_run_ && pole_.is_far(*pole_of_run_, values());
    }

    /// The pivots of constraints count on both sides, so these are upper bounds.
    void require_enough_on_one_side() {
        if (!hermitian_ || pole_.side() == 0 || pole_.offset() != 0.0) return;
        const std::optional<Index> negative = transform_.inverse()->negative_eigenvalues();
        if (!negative) return;
        const bool below = pole_.side() < 0;
        const Index most = below ? *negative : transform_.range().global - *negative;
        if (most < request_.count)
            refuse("--count is {}, but at most {} eigenvalues lie {} the shift; ask for fewer, or for the nearest",
                   request_.count, most, below ? "below" : "above");
    }

    [[nodiscard]] BandTask<T> task() {
        constexpr int band = 4;
        const bool wide = hermitian_ && transform_.inverse()->is_direct();
        const Index rows = transform_.range().global;
        const int width =
            wide ? std::clamp(settings_.restart || size_ == rows ? (size_ - request_.count) / 8 : request_.count, 1,
                              std::min(band, request_.count))
                 : 1;
        if (!settings_.restart && runs_ == 0 && width > 1)
            size_ = static_cast<int>(std::min<Index>(rows, size_ + 8 * width));
        return {.count = request_.count,
                .which = request_.which,
                .offset = pole_.offset(),
                .hermitian = hermitian_,
                .purifies = request_.shift.has_value(),
                .size = size_,
                .most_size = settings_.restart ? size_ : largest_growth(context_, transform_.range(), sizeof(T)),
                .width = width,
                .max_steps = settings_.max_iterations,
                .tolerance = [this](ComplexDouble value) { return resolution().tolerance(value); },
                .blur = [this](ComplexDouble ranked) { return resolution().blur(ranked); },
                .check = [this](std::span<const ComplexDouble> found, Block<T> x) { return excesses(found, x); },
                .progress = [this](int converged, double excess) { show_progress(converged, excess); }};
    }

    /// A run may take the steps that those before it have left.
    void begin(std::optional<BandKrylovSchur<T>>& run, Operator<T>& op, BandTask<T> task, Block<T> start) {
        end(run);
        task.max_steps = std::max<Index>(std::min(task.max_steps, settings_.max_iterations - steps()),
                                         std::min(size_, 2 * request_.count));
        task.seed = seeds_of_a_run * runs_++;
        if (&run == &iteration_) pole_of_run_ = transform_.pole();
        run.emplace(op, &op == &transform_ ? transform_.inner_product(hermitian_) : nullptr, std::move(task), start);
    }

    void end(std::optional<BandKrylovSchur<T>>& run) {
        if (!run) return;
        earlier_steps_ += run->steps();
        earlier_restarts_ += run->restarts() + 1;
        run.reset();
    }

    void give_up(EigenOutcome outcome) {
        outcome_ = outcome;
        if (iteration_) iteration_->salvage();
    }

    // Making sure.

    /// Inertia takes the factors at the pole away, so a search that is likely to find more comes before it.
    EigenOutcome complete() {
        if (hermitian_ && iteration_->is_indefinite()) return EigenOutcome::stagnation;
        if (!hermitian_ || !request_.shift || !transform_.inverse()->counts()) return iteration_->search();
        InertiaProof<T> proof(transform_, request_.which, resolution());
        bool has_searched = proof.most_copies(values()) >= task().width;
        for (int round = 1;; ++round) {
            if (const auto outcome = has_searched ? iteration_->search() : EigenOutcome::converged;
                outcome != EigenOutcome::converged)
                return outcome;
            const std::optional<Index> missed = proof.missed(values());
            proved_ = missed == 0;
            if (proved_ || (!missed && has_searched)) return EigenOutcome::converged;
            if (round == most_rounds) {
                diagnosis_ =
                    fmt::format("these are eigenpairs, but inertia shows {} more among them, which no search has found",
                                missed.value_or(0));
                return EigenOutcome::not_shown_best;
            }
            if (transform_.pole() != pole_of_run_) transform_.place_pole(*pole_of_run_);
            has_searched = true;
        }
    }

    /// Finds the conditions. Where they leave a value in doubt, other rounding errors must give the same.
    EigenOutcome confirm() {
        constexpr double doubt_of_an_estimate = 1e3;
        const std::vector<ComplexDouble> found = values();
        conditions_ = true_conditions();
        const std::vector<PairNorms> measured = measure_pairs(check_, found, iteration_->vectors());
        bool doubtful = false;
        for (int j = 0; j < request_.count; ++j) {
            const PairNorms& norms = measured[j];
            const double residual = norms.plain_residual / norms.plain_mass + epsilon<T> * (typical_ + norms.value);
            doubtful =
                doubtful ||
                residual * (conditions_[j] > 0 ? conditions_[j] : doubt_of_an_estimate * iteration_->conditions()[j]) >
                    accuracy(j);
        }
        if (!doubtful) return EigenOutcome::converged;

        notes_.emplace_back(
            "these eigenvalues are sensitive, so a second run with other rounding errors checked the first");
        if (request_.shift) pole_.move_clear_of(values());
        begin(second_, transform_, task(), {});
        EigenOutcome outcome = second_->converge();
        if (outcome == EigenOutcome::converged) outcome = second_->search();
        if (outcome == EigenOutcome::stagnation) return EigenOutcome::ill_conditioned;
        const std::vector<ComplexDouble> others = eigenvalues_for(transform_.pole(), second_->values());
        for (int j = 0; j < request_.count && outcome == EigenOutcome::converged; ++j) {
            double gap = std::fabs(magnitude(others[j] - pole_.target()) - magnitude(found[j] - pole_.target()));
            for (const ComplexDouble other : others) gap = std::min(gap, magnitude(other - found[j]));
            if (gap > accuracy(j)) outcome = EigenOutcome::ill_conditioned;
        }
        return outcome;
    }

    /// From the left vectors, as conditions_of gives them.
    std::vector<double> true_conditions() {
        const std::vector<ComplexDouble>& right = iteration_->values();
        std::vector<double> accuracies(request_.count);
        const std::unique_ptr<Operator<T>> adjoint = transform_.adjoint();
        if (!adjoint) return accuracies;
        bool repeats = false;
        for (int j = 0; j < request_.count; ++j) {
            const double size = magnitude(right[j]);
            accuracies[j] = request_.shift ? std::min(accuracy(j) * size, 0.5) * size : accuracy(j);
            for (int k = 0; k < std::ssize(right); ++k)
                repeats = repeats || (k != j && magnitude(right[j] - right[k]) <= accuracies[j]);
        }
        BandTask<T> left = task();
        left.count = count_for_adjoint(request_.count, size_, transform_.range().global);
        left.which = for_adjoint(left.which, !is_complex<T>);
        left.offset = conjugate(left.offset);
        left.purifies = false;
        left.tolerance = [this](ComplexDouble value) { return resolution().tolerance(conjugate(value)); };
        left.check = {};
        left.max_steps = 3 * iteration_->steps() + size_;
        begin(second_, *adjoint, left, iteration_->vectors());
        if (second_->converge() == EigenOutcome::converged && repeats) second_->search();
        std::vector<double> conditions(request_.count);
        if (!second_->values().empty())
            conditions = conditions_of<T>(context_, {right, iteration_->vectors()},
                                          {second_->values(), second_->vectors()}, accuracies);
        end(second_);
        return conditions;
    }

    // Judging.

    [[nodiscard]] Resolution resolution() const {
        return {request_.shift ? std::optional(pole_.target()) : std::nullopt, pole_.offset(), typical_,
                settings_.rtol};
    }

    [[nodiscard]] std::vector<ComplexDouble> values() const {
        return iteration_ ? eigenvalues_for(pole_of_run_, iteration_->values()) : std::vector<ComplexDouble>();
    }

    /// How far a value may lie from an eigenvalue. Rounding splits a zero that lacks an eigenvector by its square root.
    [[nodiscard]] double accuracy(int j) const {
        const double size = magnitude(values()[j]);
        const bool split_zero = size < 1e-7 * typical_ && iteration_->conditions()[j] > 1e6;
        return std::max({std::max(1e-6, 10 * settings_.rtol) * std::max(size, 0.01 * pole_.reach(values())), 10 * atol_,
                         (split_zero ? 1e-7 : 1e-12) * typical_});
    }

    std::vector<double> excesses(std::span<const ComplexDouble> found, Block<T> x) {
        transform_.clear_massless(x);
        std::vector<double> ratios;
        for (const PairNorms& norms : measure_pairs(check_, eigenvalues_for(transform_.pole(), found), x))
            ratios.push_back(check_.relative(norms, settings_.rtol, atol_) / settings_.rtol);
        return ratios;
    }

    // Reporting.

    [[nodiscard]] Index steps() const {
        return earlier_steps_ + (iteration_ ? iteration_->steps() : 0) + (second_ ? second_->steps() : 0);
    }

    [[nodiscard]] std::string method() const {
        return std::string(request_.shift ? "shift-invert " : "") + (hermitian_ ? "lanczos" : "krylov-schur");
    }

    void show_progress(int converged, double excess) {
        Status status = clock_.status(steps(), excess * settings_.rtol, settings_.rtol);
        status.right_hand_side = std::min(converged, request_.count);
        status.method = method();
        status.preconditioner = transform_.inverse()->preconditioner();
        if (request_.observer) request_.observer(status);
        if (request_.stop && request_.stop()) throw Interrupted();
    }

    [[nodiscard]] Vectors<T> copy_of(Block<T> x) const {
        Vectors<T> copy = Workers(context_).vectors<T>(x.rows, x.columns);
        for (int j = 0; j < x.columns; ++j) context_.device().copy(copy.column(j), x.column(j), x.rows * sizeof(T));
        return copy;
    }

    Eigenpairs<T> result(const MessageCounts& messages) {
        Eigenpairs<T> pairs{{},
                            earlier_restarts_ + (iteration_ ? iteration_->restarts() : 0),
                            iteration_ ? copy_of(iteration_->vectors()) : Vectors<T>()};
        EigenReport& report = pairs.report;
        describe_basis(pencil_.system(), settings_, {BasisKind::cgs2}, messages, notes_, report);
        if (PencilInverse<T>* inverse = transform_.inverse()) {
            report.preconditioner = inverse->preconditioner();
            report.notes.push_back(inverse->account());
        }
        std::vector<ComplexDouble> found = values();
        for (int j = 0; j < std::ssize(found) && pencil_.hermitian() && !hermitian_; ++j) {
            if (outcome_ == EigenOutcome::converged && std::fabs(found[j].im) > accuracy(j)) refuse_complex_values();
            found[j].im = 0;
        }
        transform_.clear_massless(pairs.vectors.block());
        if (!add_pairs(pairs, pencil_, settings_, request_.count, found, hermitian_) &&
            outcome_ == EigenOutcome::converged) {
            outcome_ = EigenOutcome::badly_scaled;
            proved_ = false;
        }
        if (!hermitian_ && !found.empty()) add_conditions(report, conditions_, iteration_->conditions());
        if (pole_of_run_) {
            const ComplexDouble pole = times_power_of_two(Pole<T>::as_complex(*pole_of_run_), pencil_.exponent());
            report.shift = {pole.re, pole.im};
            if (const ComplexDouble shift{request_.shift->re, pencil_.hermitian() ? 0 : request_.shift->im};
                pole != shift)
                report.notes.push_back(
                    fmt::format("the pole was moved from the shift by {:.1e}, since rounding spoilt the inverse there",
                                magnitude(pole - shift)));
        }
        report.iterations = steps();
        report.method = method();
        report.proved_complete = proved_;
        conclude(report, outcome_, request_.shift ? std::nullopt : std::optional(request_.which), found.size());
        if (!diagnosis_.empty()) report.diagnosis = diagnosis_;
        report.seconds.setup = context_.ranks().max(transform_.seconds_of_set_ups());
        report.seconds.solve = context_.ranks().max(watch_.seconds()) - report.seconds.setup;
        return pairs;
    }

    const Stopwatch watch_;
    const Pencil<T>& pencil_;
    const Context& context_;
    const Settings& settings_;
    const EigenRequest<T>& request_;
    PairCheck<T>& check_;
    double typical_;
    double atol_;
    int size_;
    bool hermitian_;
    SpectralTransform<T> transform_;
    Pole<T> pole_;
    std::optional<BandKrylovSchur<T>> iteration_;
    std::optional<T> pole_of_run_;
    std::optional<BandKrylovSchur<T>> second_;  ///< on the adjoint, or to confirm the first
    int runs_ = 0;
    int moves_ = 0;
    Index earlier_steps_ = 0;
    Index earlier_restarts_ = 0;
    CycleClock clock_;
    EigenOutcome outcome_ = EigenOutcome::stopped;
    bool proved_ = false;
    std::vector<double> conditions_;
    std::vector<std::string> notes_;
    std::string diagnosis_;
};

}  // namespace

template <Scalar T>
Eigenpairs<T> pairs_by_transform(const Pencil<T>& pencil, const Settings& settings, const EigenRequest<T>& request) {
    return TransformedPairs<T>(pencil, settings, request).run();
}

#define INSTANTIATE(T) \
    template Eigenpairs<T> pairs_by_transform(const Pencil<T>&, const Settings&, const EigenRequest<T>&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
