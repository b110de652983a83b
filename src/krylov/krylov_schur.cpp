// Each cycle extends A V = V H + v hᵀ to the full size, takes H to Schur form with the wanted eigenvalues first, and
// cuts the decomposition back to its leading columns.
//
// The Krylov space of one vector holds one direction of each eigenspace. So once the wanted pairs have converged they
// are locked, and a new random vector searches the rest of the space for further copies, until a search finds none.
#include "krylov/krylov_schur.hpp"

#include <algorithm>
#include <optional>

#include "comm/mpi_call.hpp"
#include "krylov/arnoldi.hpp"
#include "krylov/reorthogonalise.hpp"
#include "linalg/vector_kernels.hpp"
#include "linalg/vectors.hpp"

namespace krylith {
namespace {

template <Scalar T>
class KrylovSchur {
public:
    KrylovSchur(Operator<T>& op, const EigenTask& task)
        : op_(op),
          context_(op.context()),
          device_(context_.device()),
          task_(task),
          basis_(task.basis),
          form_(task.size),
          arnoldi_(std::in_place, op, task.size, basis_) {
        const int most_wanted = std::min(task.size, task.count + 1);
        context_.ranks().agree([&] {
            spare_ = Vectors<T>(device_, op.rows(), std::max(most_kept(), most_wanted + 1));
            weights_ = Buffer<T>(device_, Index{task.size} * task.size);
            found_.vectors = Vectors<T>(device_, op.rows(), most_wanted);
        });
    }

    RitzPairs<T> run() && {
        const MessageCounts before = context_.collectives().counts();
        device_.run(op_.rows(), FillWithNoise<T>{spare_.column(0), op_.range().first, 0});
        arnoldi_->start(spare_.column(0));
        std::optional<EigenOutcome> outcome;
        while (!outcome) {
            extend();
            outcome = searching_ && !search_found_more() ? go_on_searching() : go_on_converging();
        }
        found_.outcome = *outcome;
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
        from_first_rank([&] { form_.compute(h, task_.hermitian, task_.which); }, form_.entries());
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
        for (int j = 0; j < wanted; ++j) goal = std::min(goal, margin * tolerance(form_.value(j)));
        const bool exhaustive = task_.size == op_.range().global;
        const bool settled = exhaustive || has_reached(form_.residual(0, wanted), goal);
        if (!settled && truncate(columns_to_keep(wanted))) return {};

        const double excess = check_pairs(wanted);
        if (excess <= 1) {
            if (exhaustive || !weakest_that_could_displace()) return EigenOutcome::converged;
            if (settled && lock(wanted)) return {};
            return EigenOutcome::step_limit_in_search;
        }
        if (!settled) return EigenOutcome::step_limit;
        const bool improves = excess < least_excess_ / 2 && std::isfinite(excess);
        least_excess_ = std::min(least_excess_, excess);
        if (!improves) return EigenOutcome::stagnation;
        if (start_again(wanted)) return {};
        return EigenOutcome::step_limit;
    }

    /// A copy that was missed would have grown faster than the best vector outside those locked, and would show in that
    /// vector's residual, unless the random start all but lacked it.
    std::optional<EigenOutcome> go_on_searching() {
        constexpr double chance_of_missing = 1e-4;
        const int first = form_.whole(static_cast<int>(found_.values.size()));
        const int end = form_.whole(first + 1);
        const double gap = *weakest_that_could_displace() - merit_of(form_.value(first));
        const double goal = std::max(chance_of_missing * gap, tolerance(form_.value(first)));
        if (has_reached(form_.residual(first, end), goal)) return EigenOutcome::converged;
        if (truncate(columns_to_keep(end))) return {};
        return EigenOutcome::step_limit_in_search;
    }

    // Three ways to restart. Each does nothing, and gives false, if the cycle after it would pass the step limit.

    bool truncate(int kept) {
        if (!restart_with(kept)) return false;
        const Block<T> v = arnoldi_->vectors();
        combine(form_.q(kept), kept);
        for (int j = 0; j < kept; ++j) copy_column(spare_.column(j), v.column(j));
        copy_column(v.column(task_.size), v.column(kept));
        const Block<T> h = arnoldi_->hessenberg();
        for (int j = 0; j < kept; ++j) {
            for (int i = 0; i < h.rows; ++i) h(i, j) = i < kept ? form_.s(i, j) : i == kept ? form_.b(j) : T{0};
        }
        return true;
    }

    bool lock(int kept) {
        if (!truncate(kept)) return false;
        for (int j = 0; j < kept; ++j) arnoldi_->hessenberg()(kept, j) = 0;
        arnoldi_->randomise(kept);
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
        searching_ = false;
        return true;
    }

    bool restart_with(int kept) {
        if (kept >= task_.size || found_.steps + task_.size - kept > task_.max_steps) return false;
        kept_ = kept;
        ++found_.restarts;
        return true;
    }

    /// Those needed and half of the rest, whose Ritz values would otherwise have to be filtered out again.
    [[nodiscard]] int columns_to_keep(int needed) const {
        const int kept = std::max(needed, (task_.count + task_.size) / 2);
        return form_.whole(kept) < task_.size ? form_.whole(kept) : kept - 1;
    }
    [[nodiscard]] int most_kept() const { return std::max(task_.count + 4, (task_.count + task_.size) / 2 + 1); }

    // Judging.

    [[nodiscard]] double merit_of(ComplexDouble value) const { return merit(task_.which, value, !is_complex<T>); }
    /// No entry of S exceeds ‖A‖, so `norm_` errs on the strict side.
    [[nodiscard]] double scale(ComplexDouble value) const {
        return std::max(magnitude(value), least_eigenvalue_scale * norm_);
    }
    [[nodiscard]] double tolerance(ComplexDouble value) const {
        return std::max(task_.rtol * scale(value), task_.atol);
    }

    [[nodiscard]] bool has_reached(double estimate, double goal) const {
        const double attainable = std::max(goal, epsilon<T> * norm_);
        const double unit = scale(form_.value(task_.count - 1));
        if (task_.progress && unit > 0) task_.progress(found_.steps, estimate / unit, attainable / unit);
        return estimate <= attainable;
    }

    [[nodiscard]] bool outranks(ComplexDouble a, ComplexDouble b) const {
        return merit_of(a) > merit_of(b) + tolerance(b);
    }

    /// The least merit among the values found of which another copy would displace the last one.
    [[nodiscard]] std::optional<double> weakest_that_could_displace() const {
        for (int j = task_.count - 2; j >= 0; --j) {
            if (outranks(found_.values[j], found_.values[task_.count - 1])) return merit_of(found_.values[j]);
        }
        return {};
    }

    [[nodiscard]] bool search_found_more() const {
        for (int j = 0; j < task_.count; ++j) {
            if (outranks(form_.value(j), found_.values[j])) return true;
        }
        return false;
    }

    /// Forms the wanted Ritz pairs and measures them with real products. They become the result, unless an earlier
    /// check that failed did better. Returns the worst ratio of a residual to its tolerance.
    double check_pairs(int wanted) {
        const MessageCounts before = context_.collectives().counts();
        std::vector<T> weights(task_.size * wanted);
        from_first_rank([&] { std::ranges::copy(form_.eigenvectors(wanted), weights.begin()); }, weights);
        // V is orthonormal to working precision only, so the lengths are measured too.
        combine(weights, wanted);
        std::vector<double> residuals(wanted);
        double excess = 0;
        for (int first = 0, end = 0; first < wanted; first = end) {
            end = form_.whole(first + 1);
            double length = 0;
            for (int j = first; j < end; ++j) length = std::hypot(length, norm(context_, spare_.column(j), op_.rows()));
            for (int k = first * task_.size; k < end * task_.size; ++k) weights[k] = weights[k] / length;
            const double residual = residual_of(first, end, spare_.column(wanted)) / length;
            std::fill(&residuals[first], residuals.data() + end, residual);
            if (residual != 0) excess = std::max(excess, std::fmin(residual / tolerance(form_.value(first)), HUGE_VAL));
        }
        messages_of_checks_ += context_.collectives().counts() - before;
        if (!searching_ && excess > least_excess_) return excess;

        weights_.upload(weights);
        device_.combine_columns(arnoldi_->vectors().part(0, task_.size), weights_.data(),
                                found_.vectors.part(0, wanted));
        found_.values.resize(wanted);
        found_.relative_residual = 0;
        for (int j = 0; j < wanted; ++j) {
            found_.values[j] = form_.value(j);
            if (residuals[j] != 0) raise_to(found_.relative_residual, residuals[j] / scale(form_.value(j)));
        }
        found_.residuals = std::move(residuals);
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

    /// Another processor's LAPACK may choose other signs, or other vectors of a cluster, so one rank speaks for all.
    void from_first_rank(const std::function<void()>& compute, std::span<T> result) const {
        const Communicator& ranks = context_.ranks();
        ranks.agree([&] {
            if (ranks.rank() == 0) compute();
        });
        wait_in("a broadcast", MPI_Bcast, result.data(), static_cast<int>(result.size_bytes()), MPI_BYTE, 0,
                ranks.handle());
    }

    Operator<T>& op_;
    const Context& context_;
    Device& device_;
    const EigenTask& task_;
    BasisSettings basis_;
    SchurForm<T> form_;
    std::optional<Arnoldi<T>> arnoldi_;
    Vectors<T> spare_;
    Buffer<T> weights_;
    RitzPairs<T> found_;
    MessageCounts messages_of_checks_;
    int kept_ = 0;
    bool searching_ = false;          ///< the pairs in found_ are locked
    double norm_ = 0;                 ///< a lower bound on ‖A‖
    double least_excess_ = HUGE_VAL;  ///< among the checks that failed
};

}  // namespace

template <Scalar T>
RitzPairs<T> krylov_schur(Operator<T>& op, const EigenTask& task) {
    return KrylovSchur<T>(op, task).run();
}

#define INSTANTIATE(T) template RitzPairs<T> krylov_schur(Operator<T>&, const EigenTask&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
