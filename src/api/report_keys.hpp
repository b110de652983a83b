#pragma once

// The keys of a report. The command's JSON, the getters of C and Fortran, and Python's Report all follow from here.

#include <krylith/eigensolver.hpp>

namespace krylith {

/// Which reports have a key.
enum class KeyScope {
    solve,    ///< every report of a solve
    run,      ///< those, and the reports of `eigs` and `basis`
    command,  ///< only the JSON of a solve
    library,  ///< only the bindings
};

/// Calls `visit(scope, key, value)` for each key, in the order of the JSON. A dot in a key leads into a group.
template <class Visit>
void for_each_key(const Report& report, const Visit& visit) {
    using enum KeyScope;
    visit(solve, "converged", report.converged);
    visit(solve, "reason", report.reason);
    visit(solve, "checkpointed", report.checkpointed);
    visit(solve, "diagnosis", report.diagnosis);
    visit(solve, "iterations", report.iterations);
    visit(solve, "relative_residual", report.relative_residual);
    visit(solve, "equilibrated_residual", report.equilibrated_residual);
    visit(library, "residual_history", report.residual_history);
    visit(solve, "condition_estimate", report.condition_estimate);
    visit(solve, "null_space_removed", report.null_space_removed);
    visit(solve, "method", report.method);
    visit(solve, "preconditioner", report.preconditioner);
    visit(solve, "basis", report.basis);
    visit(run, "precision", report.precision);
    visit(run, "partition", report.partition);
    visit(run, "device", report.device);
    visit(run, "ranks", report.ranks);
    visit(run, "rows", report.rows);
    visit(run, "nonzeros", report.nonzeros);
    visit(library, "bytes_to_host", report.bytes_to_host);
    visit(run, "seconds.upload", report.seconds.upload);
    visit(run, "seconds.setup", report.seconds.setup);
    visit(run, "seconds.solve", report.seconds.solve);
    visit(library, "seconds.download", report.seconds.download);
    visit(run, "communication.reductions", report.communication.reductions);
    visit(run, "communication.halo_exchanges", report.communication.halo_exchanges);
    visit(run, "communication.halo_values", report.communication.halo_values);
    visit(command, "settings", report.settings);
    visit(solve, "choice", report.choice);
    visit(solve, "attempts", report.attempts);
    visit(command, "trials", report.trials);
    visit(solve, "notes", report.notes);
}

/// The command's JSON has the lists pair by pair instead.
template <class Visit>
void for_each_key(const EigenReport& report, const Visit& visit) {
    for_each_key(static_cast<const Report&>(report), visit);
    visit(KeyScope::library, "residuals", report.residuals);
    visit(KeyScope::library, "relative_residuals", report.relative_residuals);
    visit(KeyScope::library, "conditions", report.conditions);
    visit(KeyScope::library, "proved_complete", report.proved_complete);
}

/// Calls `visit(key, value)` for each key of an item in one of the report's lists.
template <class Visit>
void for_each_key(const Report::Attempt& attempt, const Visit& visit) {
    visit("method", attempt.method);
    visit("preconditioner", attempt.preconditioner);
    visit("iterations", attempt.iterations);
    visit("relative_residual", attempt.relative_residual);
    visit("ending", attempt.ending);
}

template <class Visit>
void for_each_key(const Report::Trial& trial, const Visit& visit) {
    visit("settings", trial.settings);
    visit("modelled_seconds_per_iteration", trial.modelled_seconds_per_iteration);
    visit("iterations", trial.iterations);
    visit("seconds", trial.seconds);
    visit("digits_per_second", trial.digits_per_second);
}

}  // namespace krylith
