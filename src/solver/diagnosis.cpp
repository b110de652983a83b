#include "solver/diagnosis.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace krylith {
namespace {

/// Rounding alone can make a matrix of this condition singular.
constexpr double hopeless_condition = 1e15;
/// The relative error of x above which the user is warned.
constexpr double alarming_error = 1e-2;

std::string stronger_settings(const Report& report, const Settings& settings) {
    if (settings.method || settings.preconditioner) return "leave --method and --precond at auto";
    if (report.method == "lu") return "check the model for missing boundary conditions or redundant equations";
    return "try --method gmres --restart 200, or --precond amg with --block-size and --near-null";
}

void explain_failure(Report& report, const Outcome& worst, const Findings& findings, const Traits& traits,
                     const Settings& settings) {
    const auto singular = [&](const std::string& evidence) {
        report.reason = "singular";
        report.diagnosis = evidence;
    };
    constexpr const char* remedy = "check the model, or name the null space with --null-space";
    if (worst.unreachable > 0) {
        singular(fmt::format(
            "the system is inconsistent: every column of A sums to zero and b does not, so no x leaves a residual "
            "below {:.1e}; --null-space constant takes that part out of b",
            worst.unreachable));
    } else if (findings.factors.singular) {
        singular(fmt::format("the matrix is singular: its LU factors have a zero pivot{}; {}",
                             worst.stop == converged ? "" : ", and b seems to lie outside its range", remedy));
    } else if (worst.stop == iteration_limit) {
        report.diagnosis = fmt::format(
            "the limit of {} iteration{} was reached; raise --max-iterations, go on from this x with --x0, or {}",
            settings.max_iterations, settings.max_iterations == 1 ? "" : "s", stronger_settings(report, settings));
    } else if (traits.survey.empty > 0) {
        singular(fmt::format("the matrix is singular: {} of its rows are zero; {}", traits.survey.empty, remedy));
    } else if (worst.at_rounding_level && worst.residual < 1e-4) {
        report.diagnosis = fmt::format(
            "the residual stopped at {:.1e}, which the mere rounding of x explains; the tolerance is below what double "
            "precision can reach here, so raise --rtol",
            worst.residual);
    } else if (findings.factors.condition > hopeless_condition) {
        singular(fmt::format(
            "the matrix is singular to working precision (condition {:.0e}), and b seems to lie outside its range; {}",
            findings.factors.condition, remedy));
    } else if (worst.stop == breakdown) {
        report.diagnosis =
            fmt::format("{} broke down; the matrix may be singular, or not of the kind that it needs; {}",
                        report.method, stronger_settings(report, settings));
    } else {
        report.diagnosis = fmt::format("the residual stopped falling at {:.1e}; the system may be singular; {}",
                                       worst.residual, stronger_settings(report, settings));
    }
}

}  // namespace

void diagnose(Report& report, const Outcome& worst, const Findings& findings, const Traits& traits,
              const Settings& settings) {
    if (findings.factors.singular && settings.method == MethodKind::lu) report.converged = false;
    if (!report.converged) explain_failure(report, worst, findings, traits, settings);

    if (findings.restarted_on_resume) {
        report.notes.emplace_back(
            "the preconditioner is not the one of the checkpoint, since it depends on the partition, so the method "
            "restarted");
    }
    if (findings.null_space_named) {
        report.notes.push_back(
            fmt::format("the null space held {:.1e} of b, which was removed; the residual is that of the rest, and x "
                        "has no part in it",
                        report.null_space_removed));
    } else if (traits.constant_is_null) {
        report.notes.emplace_back(
            "every row of A sums to zero, so any constant may be added to x; --null-space constant gives the x of mean "
            "zero");
    } else if (findings.factors.singular && report.converged) {
        report.notes.emplace_back("the matrix is singular, so x is one solution of many");
    }

    const double seen = std::max(findings.iteration_condition, findings.factors.condition);
    if (seen == 0 && traits.survey.spread < 1 / std::sqrt(epsilon<double>)) return;
    report.condition_estimate = std::max(seen, traits.survey.spread);
    const bool known_singular = findings.null_space_named || traits.constant_is_null || findings.factors.singular;
    const double error = report.condition_estimate * std::max(report.relative_residual, epsilon<double>);
    // A loose tolerance gives few digits by the user's own choice.
    if (!report.converged || known_singular || error < alarming_error || report.condition_estimate < 1e4) return;
    report.notes.push_back(fmt::format(
        "warning: the condition number is about {:.0e} or more, so x may have {} despite its small residual{}",
        report.condition_estimate, error < 1 ? "only one or two correct digits" : "no correct digit",
        report.relative_residual > 1e-13 ? "; a smaller --rtol gives more" : ""));
}

}  // namespace krylith
