#include "strategy/fallback_sequence.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace krylith {
namespace {

/// The steps after which a rate of convergence is believed. A strong preconditioner shows its worth sooner.
Index patience(const AttemptSpec& attempt) { return attempt.preconditioner->strong ? 90 : 200; }

}  // namespace

FallbackSequence::FallbackSequence(std::vector<AttemptSpec> attempts) {
    for (const AttemptSpec& attempt : attempts) records_.push_back({attempt});
}

FallbackHistory FallbackSequence::history() const {
    FallbackHistory history{{}, current_, moved_, returned_};
    for (std::size_t i = 0; i < (returned_ ? records_.size() : current_ + 1); ++i)
        history.visits.push_back(
            {records_[i].attempt.method_name(), records_[i].attempt.preconditioner_name(), records_[i].projected});
    return history;
}

void FallbackHistory::forget_limit(double old_limit) {
    for (Visit& visit : visits) {
        // They end up within a step of the old limit, and in the same order.
        if (visit.projected > old_limit) visit.projected = old_limit + 1 - old_limit / *visit.projected;
    }
}

bool FallbackSequence::follow(const FallbackHistory& history) {
    std::optional<std::size_t> current;
    auto unvisited = records_.begin();
    for (std::size_t i = 0; i < history.visits.size(); ++i) {
        const FallbackHistory::Visit& visit = history.visits[i];
        const auto found = std::find_if(unvisited, records_.end(), [&](const Record& record) {
            return record.attempt.method_name() == visit.method &&
                   record.attempt.preconditioner_name() == visit.preconditioner;
        });
        if (found == records_.end()) continue;
        found->projected = visit.projected;
        if (i == history.current) current = unvisited - records_.begin();
        std::rotate(unvisited++, found, found + 1);
    }
    current_ = current.value_or(std::min<std::size_t>(unvisited - records_.begin(), records_.size() - 1));
    moved_ = history.moved || !current;
    returned_ = history.returned && current;
    return current.has_value();
}

bool FallbackSequence::next_is_stronger() const {
    return !returned_ && current_ + 1 < records_.size() && attempt().preconditioner->diagonal &&
           !records_[current_ + 1].attempt.preconditioner->diagonal;
}

std::optional<std::string> FallbackSequence::objection(const Outlook& outlook) {
    const AttemptSpec& now = attempt();
    if (returned_ || outlook.steps < patience(now)) return {};
    const auto steps = static_cast<double>(outlook.steps);
    const auto allowed = static_cast<double>(outlook.allowed);

    // Half of the iterations are kept for the later attempts, unless a factorisation is next, which needs few. The last
    // gives way only to a better one before it.
    const bool factors_follow = current_ + 1 < records_.size() && records_[current_ + 1].attempt.preconditioner->exact;
    double bearable = factors_follow ? 0.9 * allowed : allowed / 2;
    const AttemptSpec* rival = nullptr;
    if (current_ + 1 == records_.size()) {
        const std::optional<std::size_t> earlier = most_promising();
        if (!earlier || *records_[*earlier].projected > allowed) return {};
        bearable = allowed;
    }
    for (std::size_t i = current_ + 1; i < records_.size(); ++i) {
        const AttemptSpec& next = records_[i].attempt;
        const double solves = 1 + outlook.later_solves;
        const double cost = next.cost.setup + solves * next.cost.likely_steps * next.cost.step;
        double equal_steps = (cost / now.cost.step - outlook.later_solves * steps) / solves;
        // An iteration that has cost as much as a factorisation has to be near its end.
        if (next.preconditioner->exact && steps >= equal_steps) equal_steps /= 4;
        if (!records_[i].usable || equal_steps >= bearable) continue;
        bearable = equal_steps;
        rival = &next;
    }
    // CG often stalls and then converges, so it first gets to spend what the alternative would cost.
    if (outlook.projected <= bearable || (now.method->descends() && steps < bearable)) return {};

    records_[current_].projected = outlook.projected;
    favours_factors_ = rival != nullptr && rival->preconditioner->exact;
    if (!std::isfinite(outlook.projected)) return "the residual had stopped falling";
    const std::string outcome = fmt::format("about {:.0f} more iterations were to come", outlook.projected);
    if (rival == nullptr) return outcome + ", too many for the limit";
    return fmt::format("{}, which would cost more than {}", outcome, rival->preconditioner->name);
}

std::optional<std::size_t> FallbackSequence::most_promising() const {
    std::optional<std::size_t> best;
    for (std::size_t i = 0; i < records_.size(); ++i) {
        if (!records_[i].projected || !records_[i].usable) continue;
        if (!best || *records_[i].projected < *records_[*best].projected) best = i;
    }
    return best;
}

bool FallbackSequence::move_to(std::size_t next) {
    returned_ = next <= current_;
    moved_ = true;
    current_ = next;
    records_[next].projected.reset();
    return true;
}

std::optional<double> FallbackSequence::reprice(const Traits& traits, double most_steps) {
    std::optional<double> dropped;
    for (std::size_t i = records_.size(); i-- > 0;) {
        AttemptSpec& spec = records_[i].attempt;
        spec.cost = cost_of(spec, traits);
        if (returned_ || i <= current_ || spec.cost.setup <= most_steps) continue;
        dropped = std::max(dropped.value_or(0), spec.cost.setup);
        records_.erase(records_.begin() + static_cast<std::ptrdiff_t>(i));
    }
    return dropped;
}

/// A factorisation goes next if it is cheaper than the next attempt or, where nothing tells the cost of that, if its
/// least trial and the steps so far come to half as much.
void FallbackSequence::bring_factors_forward(Index taken) {
    const auto next = records_.begin() + static_cast<std::ptrdiff_t>(current_) + 1;
    const auto factors = std::find_if(next, records_.end(), [](const Record& record) {
        return record.usable && record.attempt.preconditioner->exact;
    });
    if (factors == records_.end()) return;
    const AttemptCost& trial = next->attempt.cost;
    const double spent = static_cast<double>(taken) * attempt().cost.step;
    const double bearable = std::isfinite(trial.likely_steps)
                                ? trial.setup + trial.likely_steps * trial.step
                                : 2 * (spent + trial.setup + static_cast<double>(patience(next->attempt)) * trial.step);
    if (factors->attempt.cost.setup < bearable) std::rotate(next, factors, factors + 1);
}

bool FallbackSequence::advance(Index allowed, Index taken) {
    if (returned_) return false;
    bring_factors_forward(taken);
    if (current_ + 1 < records_.size() && records_[current_ + 1].usable) return move_to(current_ + 1);
    const std::optional<std::size_t> best = most_promising();
    return best && *records_[*best].projected <= static_cast<double>(allowed) && move_to(*best);
}

bool FallbackSequence::skip() {
    records_[current_].usable = false;
    if (!returned_ && current_ + 1 < records_.size()) return move_to(current_ + 1);
    if (const std::optional<std::size_t> best = most_promising()) return move_to(*best);
    while (current_ > 0 && !records_[current_].usable) --current_;
    returned_ = true;
    return false;
}

}  // namespace krylith
