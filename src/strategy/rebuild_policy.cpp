#include "strategy/rebuild_policy.hpp"

#include <fmt/core.h>

namespace krylith {
namespace {

/// New values for the coarse levels, as a part of the whole set-up.
constexpr double renewal_share = 0.2;

double digits_between(double first, double last) { return last > 0 && first > last ? std::log10(first / last) : 0; }

/// A guess from before a jump has moved may have a residual far above that of zero, whose digits come cheap.
double opening(const Convergence& convergence) {
    return std::min(convergence.history.attempt_residual(), convergence.b_norm);
}

}  // namespace

void RebuildPolicy::begin(Kept kept, const AttemptCost& cost, bool was_offered) {
    if (kept == Kept::nothing) {
        const std::string why = verdict_.empty() ? " for the new values" : ", since " + verdict_;
        steps_ = digits_ = excess_ = excess_at_renewal_ = 0;
        most_steps_ = updates_ = 0;
        verdict_.clear();
        note_ = was_offered ? "multigrid was made anew" + why : "";
    } else if (kept == Kept::transfers) {
        excess_at_renewal_ = excess_;
        // A solve has to be able to try it, and then to start over.
        const Index needed = most_steps_ > 0 ? most_steps_ : static_cast<Index>(likely_steps_);
        if (needed < limit_ && limit_ < 3 * needed)
            verdict_ = "the iteration limit leaves no room to try the earlier one";
        note_ = "multigrid kept its transfers, and made only the values of its coarse levels anew";
    } else {
        note_ = "multigrid kept its coarse levels, which still fit the new values";
    }
    kept_ = kept;
    rebuild_steps_ = cost.setup / cost.step;
    // Too low a guess costs one set-up, which then gives a count.
    likely_steps_ = std::min(cost.likely_steps, 40.0);
}

// Other right-hand sides and other guesses alone make a difference of a tenth, and of a step or two.
double RebuildPolicy::fresh_steps(double digits) const {
    constexpr double least_digits = 2;
    return 2 + 1.1 * digits * (digits_ >= least_digits ? steps_ / digits_ : likely_steps_ / 8);
}

void RebuildPolicy::record(Kept kept, const Convergence& convergence) {
    const ConvergenceHistory& history = convergence.history;
    if (kept != kept_) {
        condemn();
        return begin(kept, {1, rebuild_steps_, likely_steps_}, true);
    }
    const auto steps = static_cast<double>(history.attempt_iterations());
    const double digits = digits_between(opening(convergence), history.norms().back());
    if (kept == Kept::nothing) {
        steps_ += steps;
        digits_ += digits;
        most_steps_ = std::max(most_steps_, history.attempt_iterations());
    } else if (steps > 0) {
        excess_ = std::max(0.0, excess_ + steps - fresh_steps(digits));
        excess_at_renewal_ = std::min(excess_at_renewal_, excess_);
        if (excess_ > rebuild_steps_)
            verdict_ =
                fmt::format("the one that was kept from earlier values had cost about {:.0f} more iterations", excess_);
    }
}

// The residual of CG may stall for a while, so its rate is believed only once a fresh multigrid would have finished.
std::optional<std::string> RebuildPolicy::objection(const Outlook& outlook, const Convergence& convergence) const {
    constexpr double least_steps = 12;
    const ConvergenceHistory& history = convergence.history;
    const double whole = fresh_steps(digits_between(opening(convergence), convergence.target));
    if (kept_ == Kept::nothing || static_cast<double>(outlook.steps) < std::max(whole, least_steps)) return {};
    const double rest = fresh_steps(digits_between(history.norms().back(), convergence.target));
    const bool ends_in_time = outlook.projected <= static_cast<double>(outlook.allowed);
    if (ends_in_time && outlook.all_left() <= rebuild_steps_ + rest + outlook.later_solves * whole) return {};
    if (rest > static_cast<double>(outlook.allowed)) return {};
    return "it was slow with the multigrid of earlier values";
}

// Where every update spoils the transfers, they are tried ever more seldom.
void RebuildPolicy::condemn() {
    constexpr int most_doublings = 4;
    verdict_ = "the one that was kept from earlier values converged badly";
    spoilt_ = updates_ > 1 ? 0 : spoilt_ + 1;
    if (spoilt_ > 1) untried_ = 1 << std::min(spoilt_ - 1, most_doublings);
}

void RebuildPolicy::note_update() {
    if (++updates_ > 1 && kept_ != Kept::nothing) spoilt_ = 0;
    if (untried_ == 0) return;
    --untried_;
    verdict_ = "the last updates spoilt those that were kept";
}

Kept RebuildPolicy::allowance() const {
    if (!verdict_.empty()) return Kept::nothing;
    const bool lags = kept_ == Kept::coarse_levels && excess_ - excess_at_renewal_ > renewal_share * rebuild_steps_;
    return lags ? Kept::transfers : Kept::coarse_levels;
}

}  // namespace krylith
