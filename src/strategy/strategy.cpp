#include "strategy/strategy.hpp"

#include "core/errors.hpp"

namespace krylith {
namespace {

void narrow_to_operator(Settings& settings, bool has_diagonal) {
    using enum PreconditionerType::Needs;
    if (settings.direct) refuse("--method lu needs the entries of the matrix, not an operator");
    if (settings.preconditioner == nullptr)
        settings.preconditioner = preconditioner_named(has_diagonal ? "jacobi" : "none");
    const PreconditionerType& type = *settings.preconditioner;
    if (type.needs == entries) {
        refuse(
            "--precond {} needs the entries of the matrix; an operator takes none, jacobi, chebyshev, your own, or one "
            "from another matrix",
            type.name);
    }
    if (type.needs == diagonal && !has_diagonal) refuse("--precond {} needs the diagonal of the operator", type.name);
}

std::string mismatch(const Settings& settings, const Structure& structure) {
    using enum MethodType::Needs;
    const MethodType::Needs needs = settings.method != nullptr ? settings.method->needs : nothing;
    if (needs == nothing || (needs == hermitian ? structure.hermitian : structure.symmetric)) return {};
    return fmt::format("{} is for {} matrices, and this one is not", settings.method->name,
                       needs == hermitian ? "symmetric or Hermitian" : "symmetric");
}

}  // namespace

template <Scalar T>
Strategy Strategy::for_matrix(const EquilibratedMatrix<T>& matrix, Settings settings,
                              const OutsidePreconditioner<T>* outside, const Clues<T>& clues) {
    const Matrix<T>& a = matrix.given();
    const auto* callback = dynamic_cast<const CallbackMatrix<T>*>(&a);
    if (outside != nullptr && settings.direct) refuse("--method lu takes no preconditioner, but one was set");
    if (outside != nullptr) settings.preconditioner = &outside->type;
    if (callback != nullptr) narrow_to_operator(settings, callback->has_diagonal());
    if (const Index rows = a.range().global; rows % settings.block_size.value_or(1) != 0) {
        refuse("--block-size is {}, which does not divide the matrix's {} rows", *settings.block_size, rows);
    }

    Traits traits = traits_of(matrix);
    if (callback != nullptr) traits.structure = callback->amended(traits.structure);
    // A saved "amg" has to find the order of the elements again.
    if (!settings.direct &&
        (settings.preconditioner == nullptr || settings.preconditioner == preconditioner_named("amg")))
        traits.recognised = recognise(matrix, traits, clues);
    for (const bool thorough : {false, true}) {
        if (may_start_with_factors(settings, traits)) foresee_factors(matrix, traits, thorough);
    }
    Traits preconditioned = traits;
    if (outside != nullptr && !outside->hermitian) preconditioned.structure.may_be_definite = false;
    AttemptOrder order = choose_attempts(settings, preconditioned);
    Strategy strategy(std::move(settings), traits, std::move(order));
    if (traits.can_factor && !traits.with_cudss)
        strategy.foresee_factors_ = [&matrix](Traits& known) { foresee_factors(matrix, known, true); };
    return strategy;
}

Strategy::Strategy(Settings settings, const Traits& traits, AttemptOrder order)
    : settings_(std::move(settings)), traits_(traits), order_(std::move(order)), sequence_(order_.in_order) {}

void Strategy::inherit(const Strategy& earlier, bool keeps_attempt) {
    const auto name = [](const AttemptSpec& spec) { return spec.method_name() + " " + spec.preconditioner_name(); };
    if (keeps_attempt && std::ranges::equal(earlier.order_.in_order, order_.in_order, {}, name, name))
        sequence_ = earlier.sequence_;
    first_method_ = earlier.first_method_;
    rates_ = earlier.rates_;
}

void Strategy::stay_with(const PreconditionerType& type) {
    const auto is_scalar = [](const PreconditionerType& each) { return each.coarsens && !each.for_one_kind; };
    const AttemptSpec& first = attempt();
    if (sequence_.has_moved() || first.preconditioner == &type || !is_scalar(*first.preconditioner) || !is_scalar(type))
        return;
    AttemptOrder order{order_.in_order, fmt::format("{} was set up for earlier values, so it goes on", type.name)};
    const auto kept = std::ranges::find(order.in_order, &type, &AttemptSpec::preconditioner);
    if (kept == order.in_order.end()) return;
    std::rotate(order.in_order.begin(), kept, kept + 1);
    own_order_ = std::exchange(order_, std::move(order));
    sequence_ = FallbackSequence(order_.in_order);
}

void Strategy::return_to_own_order() {
    if (!own_order_) return;
    order_ = *std::exchange(own_order_, {});
    sequence_ = FallbackSequence(order_.in_order);
}

void Strategy::set_workload(const Workload& work, std::function<MachineRates()> measure) {
    work_ = work;
    measure_ = std::move(measure);
}

void Strategy::price_factors() {
    std::exchange(foresee_factors_, {})(traits_);
    constexpr double most_limits = 30;
    const auto limit = static_cast<double>(std::max<Index>(settings_.max_iterations, 1000));
    left_out_ = sequence_.reprice(traits_, most_limits * limit);
}

void Strategy::prepare_objection(const Outlook& outlook) {
    if (!foresee_factors_) return;
    if (FallbackSequence trial = sequence_; trial.objection(outlook) && trial.favours_factors()) price_factors();
}

bool Strategy::advance(Index allowed, Index taken) {
    if (FallbackSequence trial = sequence_;
        foresee_factors_ && trial.advance(allowed, taken) && trial.attempt().preconditioner->exact)
        price_factors();
    return sequence_.advance(allowed, taken);
}

StrategyState Strategy::state() const { return {attempts_, first_method_, sequence_.history(), {}}; }

bool Strategy::resume(StrategyState state) {
    attempts_ = std::move(state.attempts);
    first_method_ = std::move(state.first_method);
    const bool has_attempt = sequence_.follow(state.history);
    resumed_method_ = has_attempt ? state.method : std::nullopt;
    if (sequence_.history().visits.front().preconditioner != order_.in_order.front().preconditioner_name())
        order_.why_first = "the order of the attempts is that of the checkpoint";
    return has_attempt;
}

// Only the first attempt is tuned, since the settings can record what a measurement decided for no more.
const MethodSpec& Strategy::choose_method(double free_bytes) {
    const AttemptSpec& now = attempt();
    free_bytes = 0.9 * free_bytes - solve_vector_bytes(work_);
    ranked_.clear();
    if (resumed_method_ && method_bytes(*resumed_method_, work_) <= free_bytes) return method_ = *resumed_method_;
    if (sequence_.has_moved() || !now.preconditioner->diagonal)
        return method_ = usual_spec(settings_, now, work_, traits_.rows, free_bytes);
    if (const auto& named = settings_.first_method; named && named->method == now.method && settings_.allow(*named))
        return method_ = *named;
    const std::vector<MethodSpec> specs = allowed_specs(settings_, *now.method, work_, traits_.rows, free_bytes);
    // No other form keeps up with resident steps, which are in double precision.
    if (specs.size() == 1 || (work_.resident && now.method == method_named("cg"))) return method_ = specs.front();
    if (!rates_) rates_ = measure_();
    ranked_ = rank_specs(specs, work_, *rates_);
    return method_ = ranked_.front().spec;
}

std::optional<RestartTrial> Strategy::restart_trial(double free_bytes) const {
    if (settings_.restart || method_.restart != usual_restart || !attempt().preconditioner->diagonal) return {};
    MethodSpec longer = method_;
    longer.restart *= 2;
    const double bytes = method_bytes({longer.method, false, false, longer.restart}, work_);
    if (longer.restart > traits_.rows || bytes > 0.9 * free_bytes - solve_vector_bytes(work_)) return {};
    return RestartTrial(method_.restart, longer.restart,
                        step_cost(longer, work_).bytes / step_cost(method_, work_).bytes);
}

bool Strategy::skip(const std::string& fault) {
    attempts_.push_back({attempt().method_name(), attempt().preconditioner_name(), 0,
                         attempts_.empty() ? 1 : attempts_.back().relative_residual,
                         "it could not be set up: " + fault});
    resumed_method_.reset();
    if (sequence_.skip()) return true;
    if (ran_.method != nullptr) method_ = ran_;
    return false;
}

// Right-hand sides that end alike in one attempt share an entry.
void Strategy::record(std::string ending, Index iterations, double reached) {
    resumed_method_.reset();
    const bool tuned = method_.method->single == MethodType::Single::where_it_pays;
    if (!sequence_.has_moved() && tuned && attempt().preconditioner->diagonal) first_method_ = spell_trial(method_);
    Report::Attempt entry{name_of(method_), attempt().preconditioner_name(), iterations, reached, std::move(ending)};
    if (!attempts_.empty()) {
        const Report::Attempt& last = attempts_.back();
        if (last.method == entry.method && last.preconditioner == entry.preconditioner && last.ending == entry.ending) {
            entry.iterations = std::max(entry.iterations, last.iterations);
            entry.relative_residual = std::max(entry.relative_residual, last.relative_residual);
            attempts_.pop_back();
        }
    }
    attempts_.push_back(std::move(entry));
    ran_ = method_;
}

void Strategy::describe(Report& report, const MethodSpec* running, const FactorFindings& factors) {
    const MethodSpec& spec = method_;
    report.method = method_word(spec);
    report.preconditioner = attempt().preconditioner_name();
    report.basis = spec.method->restarted && !spec.direct ? word_for("basis", spec.basis.kind) : "none";
    report.precision = word_for("precision", spec.mixed || factors.single);
    if (left_out_ && !report.converged) {
        report.notes.push_back(
            fmt::format("a factorisation would take as long as {:.0e} steps, so it was not tried; --method lu makes it",
                        *left_out_));
    }
    if (!factors.account.empty()) report.notes.push_back(factors.account);
    if (std::string warning = mismatch(settings_, traits_.structure); !warning.empty())
        report.notes.push_back(std::move(warning));

    // The sequence decides alike every time, so only what a measurement decided has to be recorded.
    report.settings = settings_.options;
    report.settings.set("trials", sequence_.has_moved() ? first_method_ : "");
    if (!sequence_.has_moved()) {
        if (preconditioner_named(report.preconditioner) != nullptr)
            report.settings.set("precond", report.preconditioner);
        write_spec(spec, report.settings);
        if (spec.direct)
            report.settings.set("precision", settings_.options.get("precision"));  // it is that of the factors
        // Naming the form would forbid the fall-back that this run made.
        if (spec.pipelined && running != nullptr && !running->pipelined) report.settings.set("cg-form", "classic");
    }
    report.settings.set("device", report.device);
    if (report.partition != "given") report.settings.set("partition", report.partition);

    report.choice = order_.why_first;
    report.attempts = std::exchange(attempts_, {});
    if (ranked_.empty()) return;
    report.choice += fmt::format("{}the cost model favours {}", report.choice.empty() ? "" : "; ", name_of(spec));
    for (const RankedSpec& rival : ranked_) report.trials.push_back({name_of(rival.spec), rival.modelled_seconds});
    const double digits = std::log10(report.residual_history.front() / report.relative_residual);
    report.trials.front().iterations = report.iterations;
    report.trials.front().seconds = report.seconds.solve;
    report.trials.front().digits_per_second = std::isfinite(digits) ? digits / report.seconds.solve : 0;
}

#define INSTANTIATE(T)                                                                                              \
    template Strategy Strategy::for_matrix(const EquilibratedMatrix<T>&, Settings, const OutsidePreconditioner<T>*, \
                                           const Clues<T>&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
