#include "solver/engine.hpp"

#include "core/errors.hpp"
#include "core/stopwatch.hpp"
#include "linalg/structure.hpp"
#include "partition/hypergraph.hpp"

namespace krylith {
namespace {

/// Enough for the rate of convergence to mean something.
constexpr Index iterations_before_repartition = 60;

const char* reason_for(Stop stop) {
    switch (stop) {
        case converged:
            return "converged";
        case iteration_limit:
            return "iteration_limit";
        case breakdown:
            return "breakdown";
        default:
            return "stagnation";
    }
}

/// Keeps the worst over the right-hand sides. One that has finished stays at its last residual.
void add_outcome(Report& report, const Outcome& outcome) {
    if (outcome.stop != converged && (report.converged || outcome.residual > report.relative_residual)) {
        report.converged = false;
        report.reason = reason_for(outcome.stop);
    }
    report.relative_residual = std::max(report.relative_residual, outcome.residual);
    std::vector<double>& worst = report.residual_history;
    const double last = worst.back();
    worst.resize(std::max(worst.size(), outcome.history.size()), last);
    for (std::size_t i = 0; i < worst.size(); ++i) {
        worst[i] = std::max(worst[i], outcome.history[std::min(i, outcome.history.size() - 1)]);
    }
    report.iterations = std::ssize(worst) - 1;
}

}  // namespace

template <Scalar T>
Engine<T>::Engine(System<T> system, const Settings& settings, std::optional<std::span<const int>> owners)
    : context_(system.matrix().context()),
      settings_(settings),
      system_(std::move(system)),
      recipe_{settings.preconditioner.value_or(PreconditionerKind::jacobi)},
      nonzeros_(context_.ranks().sum(system_.matrix().cost().entries)),
      notes_(context_.notes()) {
    const Device::Phase phase(context_.device(), "setup");
    if (settings.method == MethodKind::lu) refuse("method lu needs a dense matrix; name another method, or auto");
    if (!settings.method || !is_diagonal(recipe_.kind)) recipe_.hermitian = analyse(system_.matrix()).may_be_definite;
    method_ = settings.method.value_or(recipe_.hermitian ? MethodKind::cg : MethodKind::gmres);
    recipe_.definite = method_ == MethodKind::cg || method_ == MethodKind::minres;
    if (method_ == MethodKind::cg && settings.pipelined == true && !is_diagonal(recipe_.kind)) {
        refuse("--cg-form pipelined takes --precond jacobi or none only");
    }
    if (owners) {
        system_.move_rows(*owners);
    } else if (settings.partition == PartitionKind::hypergraph) {
        system_.move_rows_by_hypergraph();
    }
    may_repartition_ =
        !settings.partition && is_diagonal(recipe_.kind) && system_.can_move_rows() && hypergraph_available();
    prepare();
}

template <Scalar T>
void Engine<T>::prepare() {
    Matrix<T>& a = system_.matrix();
    work_ = workload_of(a);
    const double free_bytes =
        0.9 * context_.ranks().min(static_cast<double>(context_.device().free_bytes())) - driver_bytes(work_);
    const std::vector<Plan> plans =
        is_diagonal(recipe_.kind)
            ? allowed_plans(settings_, method_, work_, a.range().global, free_bytes)
            : std::vector{preconditioned_plan(settings_, method_, work_, a.range().global, free_bytes)};
    std::vector<Candidate> candidates{{plans.front()}};
    const bool has_choice =
        plans.size() > 1 || (method_ == MethodKind::gmres && !settings_.restart && is_diagonal(recipe_.kind));
    if (has_choice || may_repartition_) rates_ = measure_rates(a, work_);
    if (has_choice) candidates = rank_plans(plans, settings_, work_, rates_, a.range().global, free_bytes);
    driver_.emplace(a, recipe_, Tuner(std::move(candidates), settings_.legs, !settings_.pipelined), settings_);
    context_.device().wait();
}

// A good partition of a three-dimensional mesh has a halo like the surface of a cube. Other graphs have no
// such partition, so only half of the saving is counted on.
template <Scalar T>
bool Engine<T>::repartition_pays(double iterations_left) const {
    Workload better = work_;
    better.ghosts = std::min(work_.ghosts, 6 * std::pow(work_.rows, 2.0 / 3));
    if (better.ghosts > work_.ghosts / 2) return false;
    MachineRates faster = rates_;
    const double latency = std::min(rates_.halo_seconds, rates_.reduction_seconds);
    faster.halo_seconds = latency + (rates_.halo_seconds - latency) * better.ghosts / work_.ghosts;
    const Plan& plan = driver_->tuner().plan();
    const double now = step_seconds(plan, work_, rates_);
    const double saving = iterations_left * (now - step_seconds(plan, better, faster));
    return saving / 2 > hypergraph_seconds(nonzeros_, context_.ranks().size()) + iterations_before_repartition * now;
}

template <Scalar T>
Report Engine<T>::solve(const T* b, T* x, int right_hand_sides, const std::function<void(const Status&)>& observer) {
    Report report;
    report.converged = true;
    report.reason = reason_for(converged);
    report.residual_history = {0};
    MessageCounts messages;
    std::vector<double> abandoned;
    for (int column = 0; column < right_hand_sides;) {
        const Index start = column * system_.user_rows();
        Stopwatch watch;
        system_.upload(b + start, driver_->b());
        system_.upload(x + start, driver_->x());
        context_.device().wait();
        report.seconds.upload += watch.lap();

        Outcome outcome = driver_->solve(right_hand_sides - column - 1, [&](Status status, double iterations_left) {
            status.right_hand_side = column;
            if (observer) observer(status);
            if (!may_repartition_ || status.iterations < iterations_before_repartition) return true;
            may_repartition_ = false;
            return !repartition_pays(iterations_left);
        });
        may_repartition_ = false;
        messages += driver_->take_messages();
        if (outcome.stop == running) {
            // Starting again from the guess loses little, and makes the run one that a config can repeat.
            notes_.push_back(
                fmt::format("after {} iterations the halo proved dear enough to repay a hypergraph partition",
                            outcome.history.size() - 1));
            abandoned.assign(outcome.history.begin(), outcome.history.end() - 1);
            driver_.reset();
            system_.move_rows_by_hypergraph();
            prepare();
            report.seconds.solve += watch.lap();
            continue;
        }
        context_.device().wait();
        report.seconds.solve += watch.lap();

        system_.download(driver_->x(), x + start);
        report.seconds.download += watch.lap();
        outcome.history.insert(outcome.history.begin(), abandoned.begin(), abandoned.end());
        abandoned.clear();
        add_outcome(report, outcome);
        ++column;
    }
    report.communication = {messages.reductions, messages.halo_exchanges,
                            context_.ranks().sum(system_.matrix().cost().ghosts)};
    describe(report);
    return report;
}

template <Scalar T>
void Engine<T>::describe(Report& report) {
    const Communicator& ranks = context_.ranks();
    for (double* seconds : {&report.seconds.upload, &report.seconds.solve, &report.seconds.download}) {
        *seconds = ranks.max(*seconds);
    }
    const Plan& plan = driver_->tuner().choice();
    report.method = word_for("method", plan.method);
    report.preconditioner = word_for("precond", recipe_.kind);
    report.basis = plan.method == MethodKind::gmres ? word_for("basis", plan.basis.kind) : "none";
    report.precision = word_for("precision", plan.mixed);
    report.partition = system_.partition();
    report.device = context_.device_kind();
    report.ranks = ranks.size();
    report.rows = system_.matrix().range().global;
    report.nonzeros = nonzeros_;

    report.settings = settings_.options;
    report.settings.set("precond", report.preconditioner).set("device", report.device);
    if (report.partition != "given") report.settings.set("partition", report.partition);
    report.notes = notes_;
    for (std::string& note : driver_->notes()) report.notes.push_back(std::move(note));
    driver_->tuner().explain(report);
}

#define INSTANTIATE(T) template class Engine<T>;
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
