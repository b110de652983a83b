#include "precond/direct/direct_solver.hpp"

#include <fmt/core.h>

#include <bit>

#include "linalg/vector_kernels.hpp"
#include "precond/direct/factor_limits.hpp"
#include "precond/direct/whole_matrix.hpp"
#include "precond/direct/whole_matrix_kernels.hpp"
#include "precond/interruption.hpp"

namespace krylith {
namespace {

/// Relative residuals for a known solution: one that refinement can mend, and one that no other factors would better.
constexpr double usable_residual = 1e-3;
constexpr double stable_residual = 1e-12;
/// Single-precision factors with a larger error in that solution are blind to the smallest singular values. A small
/// residual could then hide a wrong x that double precision gets right.
constexpr double usable_single_error = 1e-2;

/// cuDSS works on the leaves of the tree side by side. They have some tens of rows, and each rank needs one.
int levels_for(Index rows, int ranks) {
    const auto bits = [](Index count) { return static_cast<int>(std::bit_width(static_cast<std::uint64_t>(count))); };
    return std::max({2, std::min(14, bits(rows / 64)), bits(ranks - 1) + 1});
}

const char* name_of(FactorSpec::Form form) {
    return form == FactorSpec::Form::cholesky ? "Cholesky" : form == FactorSpec::Form::general ? "LU" : "LDL";
}

}  // namespace

bool is_skipping(Device& device) {
    const Cell<double> ran(device);
    device.run(1, FillWithNoise<double>{ran.data(), 0, 1});
    return ran.get() == 0;
}

template <Scalar T>
DirectSolver<T>::DirectSolver(const Context& context, const LocalCsr<T>& a, FactorChoice choice)
    : context_(context), choice_(std::move(choice)) {
    context.ranks().agree([&] { a_ = padded<T>(context.device(), a, nullptr); });
    factor();
}

// Entries that were nonzero once stay in the pattern, so that one which comes and goes costs a single analysis.
template <Scalar T>
void DirectSolver<T>::take_values(const LocalCsr<T>& a) {
    LocalCsr<T> merged;
    context_.ranks().agree([&] { merged = padded(context_.device(), a, &a_); });
    if (context_.ranks().all(merged.values.size() == a_.values.size())) {
        a_.values = std::move(merged.values);
    } else {
        factors_.reset();
        order_ = {};
        a_ = std::move(merged);
    }
    merged = {};
    factor();
}

template <Scalar T>
bool DirectSolver<T>::distrust() {
    const bool may_be_regularised =
        spec().library == FactorSpec::Library::cudss && spec().form != FactorSpec::Form::cholesky && !spec().careful;
    const bool is_sound = probe_residual_ <= stable_residual && !spec().single && !may_be_regularised;
    if (is_sound || step_ + 1 == choice_.in_order.size()) return false;
    factors_.reset();
    ++step_;
    return true;
}

template <Scalar T>
void DirectSolver<T>::factor() {
    condition_ = 0;
    for (;; factors_.reset()) {
        const bool last = step_ + 1 == choice_.in_order.size();
        try {
            if (factor_as_specified() && (last || is_usable())) return;
            if (last) throw MachineError("the factorisation broke down, however its pivots were chosen", true);
        } catch (const TooSlow&) {
            throw;
        } catch (const FactorsTooLarge&) {
            if (spec().single || !choice_.may_narrow) throw;
            for (FactorSpec& later : choice_.in_order) later.single = true;
            continue;
        } catch (const MachineError& error) {
            if (last || !error.on_every_rank()) throw;
        }
        ++step_;
    }
}

/// False if it broke down.
template <Scalar T>
bool DirectSolver<T>::factor_as_specified() {
    const Communicator& ranks = context_.ranks();
    Interruption::check(ranks);
    if (!factors_) {
        const Device::Phase phase(context_.device(), "analysis");
        ranks.agree([&] {
            if (!spec().dissected || a_.rows() == 0 || !order_.tree.empty()) return;
            const SquarePattern pattern{a_.offsets.data(), a_.columns.data(), a_.owned_columns};
            order_ =
                dissect(context_.device(), pattern,
                        levels_for(a_.rows(),
                                   spec().together && spec().library == FactorSpec::Library::cudss ? ranks.size() : 1));
        });
        factors_ = spec().library == FactorSpec::Library::cudss ? analyse_with_cudss(context_, a_, spec(), order_)
                                                                : analyse_with_mumps(context_, a_, spec(), order_);
    }
    const double in_double = factors_->multiply_adds() * (is_complex<T> ? 4 : 1) / (spec().single ? 2 : 1);
    require_time_for(context_, spec().library, in_double / (spec().together ? ranks.size() : 1));
    {
        const Device::Phase phase(context_.device(), "factorisation");
        if (!factors_->factor(a_)) return false;
    }
    probe();
    return true;
}

/// Solves for a known x, which a singular matrix allows too. The same pass begins the estimate of the condition.
template <Scalar T>
void DirectSolver<T>::probe() {
    Device& device = context_.device();
    const Communicator& ranks = context_.ranks();
    const Device::Phase phase(device, "probe");
    const Index rows = a_.rows();
    Vectors<T> vectors;
    ranks.agree([&] {
        vectors = Vectors<T>(device, rows, 4, rows);
        power_ = Buffer<T>(device, rows);
    });
    T* known = vectors.column(0);
    T* b = vectors.column(1);
    T* x = vectors.column(2);
    device.run(rows, FillWithNoise<T>{known, 0, 3});
    const double size = evaluate(device, rows, SquaredNorm<T>{known});
    const double before = evaluate(device, rows, WholeResidual<T>{a_.view(), nullptr, known, b});
    device.copy(x, b, rows * sizeof(T));
    device.copy(vectors.column(3), known, rows * sizeof(T));
    solve(vectors.part(2, 2));
    power_.copy_from(vectors.column(3));
    const auto worst = [&](double squared_norm, double of) {
        return ranks.max(squared_norm == 0 ? 0 : std::isfinite(squared_norm) ? std::sqrt(squared_norm / of) : HUGE_VAL);
    };
    probe_residual_ = worst(evaluate(device, rows, WholeResidual<T>{a_.view(), b, x, b}), before);
    probe_error_ = worst(evaluate(device, rows, SquaredSum<T>{x, known}), size);  // b was -A known
}

template <Scalar T>
bool DirectSolver<T>::is_usable() const {
    const bool has_double = !choice_.in_order.back().single;
    return probe_residual_ <= usable_residual && (!spec().single || !has_double || probe_error_ <= usable_single_error);
}

template <Scalar T>
std::optional<Index> DirectSolver<T>::negative_pivots() const {
    const Index count = context_.ranks().max(factors_->negative_pivots().value_or(-1));
    return count >= 0 ? std::optional(count) : std::nullopt;
}

// If the product F of the factors has ‖I - F⁻¹A‖ < 1, no matrix between F and A is singular, and so both have the same
// inertia, whatever was done to the pivots. A random x shows about 1 / √n of that norm.
template <Scalar T>
std::optional<Index> DirectSolver<T>::negative_eigenvalues() const {
    constexpr double margin = 1e-2;
    const Communicator& ranks = context_.ranks();
    const double doubt = probe_error_ * std::sqrt(static_cast<double>(ranks.max(a_.rows())));
    if (doubt > margin || ranks.any(factors_->singular())) return {};
    return negative_pivots();
}

/// ‖A‖₂ ‖A⁻¹‖₂ from below: the longest row, and a step of the power method on (A Aᴴ)⁻¹.
template <Scalar T>
double DirectSolver<T>::estimate_condition() {
    Device& device = context_.device();
    const Communicator& ranks = context_.ranks();
    const Index rows = a_.rows();
    const Buffer<T> x = std::move(power_);
    const auto length = [&] { return std::sqrt(ranks.sum(evaluate(device, rows, SquaredNorm<T>{x.data()}))); };
    double growth = length();
    if (std::isnormal(growth)) {
        device.run(rows, Rescale<T>{x.data(), x.data(), 0, 1 / growth});
        factors_->solve({x.data(), rows, 1, rows}, true);
        growth = length();
    }
    const double longest = std::sqrt(ranks.max(evaluate(device, rows, LongestRow<T>{a_.view()})));
    return std::isfinite(growth) ? std::max(1.0, longest * growth) : std::numeric_limits<double>::max();
}

template <Scalar T>
FactorFindings DirectSolver<T>::findings(bool with_condition) {
    const Communicator& ranks = context_.ranks();
    if (with_condition && condition_ == 0) condition_ = estimate_condition();
    const double entries = spec().together ? ranks.max(factors_->entries()) : ranks.sum(factors_->entries());
    const FactorSpec::Form form =
        ranks.any(factors_->has_negative_pivots()) ? FactorSpec::Form::symmetric : spec().form;
    const int working = spec().together ? ranks.size() : ranks.sum(a_.rows() > 0 ? 1 : 0);
    return {
        .singular = ranks.any(factors_->singular()),
        .condition = condition_,
        .single = spec().single,
        .error = spec().single ? probe_error_ : 0,
        .account = fmt::format("{} made {} factors of {:.2g} entries on {} rank{}{}{}",
                               spec().library == FactorSpec::Library::cudss ? "cuDSS" : "MUMPS", name_of(form), entries,
                               working, working == 1 ? "" : "s", spec().single ? ", in single precision" : "",
                               factors_->kept_on_host() ? ", and keeps them in host memory" : "")};
}

#define INSTANTIATE(T) template class DirectSolver<T>;
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
