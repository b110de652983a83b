#pragma once

#include "solve/outside_preconditioner.hpp"
#include "solve/restart_trial.hpp"
#include "strategy/fallback_sequence.hpp"
#include "strategy/recognition.hpp"
#include "strategy/tuning.hpp"

namespace krylith {

/// What a strategy has decided so far. It holds for any ranks and either device.
struct StrategyState {
    std::vector<Report::Attempt> attempts;
    std::string first_method;  ///< as --trials has it, once the first attempt is over
    FallbackHistory history;
    std::optional<MethodSpec> method;  ///< of the attempt under way
};

/// Decides what runs next on one matrix: the attempt and the form of its method. It sets nothing up, and
/// decides alike on all ranks.
class Strategy {
public:
    /// Collective. `outside` may be null. It and the matrix must outlive the strategy. Refuses settings that the matrix
    /// rules out.
    template <Scalar T>
    static Strategy for_matrix(const EquilibratedMatrix<T>& matrix, Settings settings,
                               const OutsidePreconditioner<T>* outside, const Clues<T>& clues);

    /// For new values: keeps the measured rates and, if wanted and the same attempts suit both, the current attempt.
    void inherit(const Strategy& earlier, bool keeps_attempt);
    /// After that. Aggregation and classical multigrid stand in for each other, so the one that is set up already goes
    /// first, until it has to be made anew.
    void stay_with(const PreconditionerType& type);
    void return_to_own_order();
    /// Before a method is chosen. `measure` is collective.
    void set_workload(const Workload& work, std::function<MachineRates()> measure);

    [[nodiscard]] StrategyState state() const;
    /// False if the state's attempt is none of this strategy's, which then goes on with the next.
    bool resume(StrategyState state);

    [[nodiscard]] const Traits& traits() const { return traits_; }
    [[nodiscard]] const Workload& workload() const { return work_; }
    [[nodiscard]] const AttemptSpec& attempt() const { return sequence_.attempt(); }
    /// For the first attempt; empty if the user left no choice.
    [[nodiscard]] const std::string& reason() const { return order_.why_first; }
    [[nodiscard]] FallbackSequence& sequence() { return sequence_; }
    [[nodiscard]] bool has_alternative() const { return order_.in_order.size() > 1; }
    /// Both are collective, and go before or in place of the sequence's own calls. A factorisation has the least
    /// conceivable cost until that would change the course of the solve, and is only then estimated.
    void prepare_objection(const Outlook& outlook);
    bool advance(Index allowed, Index taken);
    /// Those since the last report.
    [[nodiscard]] const std::vector<Report::Attempt>& attempts() const { return attempts_; }

    /// Collective. For the current attempt, with so much device memory free on every rank.
    const MethodSpec& choose_method(double free_bytes);
    /// For that method, if a longer cycle is worth a try and fits in the same memory.
    [[nodiscard]] std::optional<RestartTrial> restart_trial(double free_bytes) const;
    /// Whether the attempt is the first, and the user has asked for its preconditioner.
    [[nodiscard]] bool is_named() const { return attempts_.empty() && settings_.preconditioner != nullptr; }
    /// After a set-up has failed. False if no attempt is left.
    bool skip(const std::string& fault);
    /// After an attempt has run.
    void record(std::string ending, Index iterations, double reached);

    /// Adds what ran and why to a report that has the outcome. `running` is what the method has become, or null.
    void describe(Report& report, const MethodSpec* running, const FactorFindings& factors);

private:
    Strategy(Settings settings, const Traits& traits, AttemptOrder order);
    void price_factors();

    Settings settings_;  ///< the user's, narrowed to what the caller's own operator and preconditioner allow
    Traits traits_;
    AttemptOrder order_;
    FallbackSequence sequence_;
    std::optional<AttemptOrder> own_order_;  ///< while another is followed
    std::vector<Report::Attempt> attempts_;

    std::function<void(Traits&)> foresee_factors_;  ///< empty once it has served

    std::optional<double> left_out_;  ///< the cost of a factorisation that was too dear to try unasked

    Workload work_;
    std::function<MachineRates()> measure_;
    std::optional<MachineRates> rates_;  ///< measured once

    MethodSpec method_;               ///< as last chosen
    MethodSpec ran_;                  ///< in the last attempt that ran
    std::vector<RankedSpec> ranked_;  ///< what the cost model weighed for that choice, if anything
    std::optional<MethodSpec> resumed_method_;
    std::string first_method_;
};

}  // namespace krylith
