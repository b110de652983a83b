#include "strategy/diagnosis.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace krylith {
namespace {

/// Rounding alone can make a matrix of this condition singular.
constexpr double hopeless_condition = 1e15;
/// The relative error of x above which the user is warned.
constexpr double alarming_error = 1e-2;

/// It never names what the user has given already.
std::string stronger_settings(const Report& report, const Traits& traits, const Settings& settings) {
    constexpr int long_restart = 200;
    if (settings.preconditioner != nullptr && settings.preconditioner->coarsens && traits.survey.weak > 0) {
        return fmt::format(
            "multigrid needs a strong diagonal, and {} entries of this one are zero or weak, so leave "
            "--precond at auto",
            traits.survey.weak);
    }
    const bool names_method = settings.direct || settings.method != nullptr;
    if (names_method || settings.preconditioner != nullptr) {
        return fmt::format("leave {} at auto", !names_method             ? "--precond"
                                               : settings.preconditioner ? "--method and --precond"
                                                                         : "--method");
    }
    if (report.method == "lu") return "check the model for missing boundary conditions or redundant equations";
    const bool amg_may_gain = traits.sparse && traits.survey.weak == 0 && !traits.has_near_null;
    const std::string amg = traits.recognised.preconditioner == preconditioner_named("maxwell")
                                ? "--gradient and --coordinates"
                            : settings.block_size ? "--coordinates or --near-null"
                                                  : "--coordinates, or --block-size and --near-null";
    if (settings.restart >= long_restart) {
        return amg_may_gain ? "give multigrid " + amg : "check the model for missing boundary conditions";
    }
    return fmt::format("try --method gmres --restart {}{}", long_restart,
                       amg_may_gain ? ", or give multigrid " + amg : "");
}

void explain_failure(Report& report, const Outcome& worst, const Findings& findings, const Traits& traits,
                     const Settings& settings) {
    const auto singular = [&](const std::string& evidence) {
        report.reason = "singular";
        report.diagnosis = evidence;
    };
    const char* remedy = findings.named_null_space
                             ? "check the model, and whether the null space that was named is whole"
                             : "check the model, or name the null space with --null-space";
    const bool at_floor = worst.at_rounding_level && worst.residual < 1e-4;
    if (worst.unreachable > 0) {
        singular(fmt::format(
            "the system is inconsistent: every column of A sums to zero and b does not, so no x leaves a residual "
            "below {:.1e}; --null-space constant takes that part out of b",
            worst.unreachable));
    } else if (findings.factors.singular && !at_floor) {
        singular(fmt::format(
            "the matrix is singular: its factors have a zero pivot, and b seems to lie outside its range; {}", remedy));
    } else if (worst.stop == iteration_limit && !at_floor) {
        report.diagnosis = fmt::format(
            "the limit of {} iteration{} was reached; raise --max-iterations, go on from this x with --x0, or {}",
            settings.max_iterations, settings.max_iterations == 1 ? "" : "s",
            stronger_settings(report, traits, settings));
    } else if (traits.survey.empty > 0) {
        singular(fmt::format("the matrix is singular: {} of its rows are zero; {}", traits.survey.empty, remedy));
    } else if (at_floor) {
        report.diagnosis = floor_in_words(worst.residual);
    } else if (findings.factors.condition > hopeless_condition) {
        singular(fmt::format(
            "the matrix is singular to working precision (condition {:.0e}), and b seems to lie outside its range; {}",
            findings.factors.condition, remedy));
    } else if (worst.stop == breakdown) {
        report.diagnosis =
            fmt::format("{} broke down; the matrix may be singular, or not of the kind that it needs; {}",
                        report.method, stronger_settings(report, traits, settings));
    } else {
        report.diagnosis = fmt::format("the residual stopped falling at {:.1e}; the system may be singular; {}",
                                       worst.residual, stronger_settings(report, traits, settings));
    }
}

}  // namespace

std::string floor_in_words(double reached) {
    // Rounding differs from run to run, so the figure leaves some room.
    const double unit = std::pow(10.0, std::floor(std::log10(2 * reached)));
    return fmt::format(
        "the residual stopped at {:.1e}, which the mere rounding of x explains; the tolerance is below what double "
        "precision can reach here, and this x meets --rtol {:.0e}",
        reached, std::ceil(2 * reached / unit) * unit);
}

void note_accuracy(Report& report, const Accuracy& accuracy, const Settings& settings) {
    if (!report.converged) return;
    if (accuracy.waived) {
        report.notes.push_back(fmt::format(
            "the rounding of the largest rows keeps the plain residual at {:.1e}, so x is judged with its rows "
            "equilibrated, where the residual is {:.1e}",
            report.relative_residual, accuracy.equilibrated));
    }
    // A loose tolerance gives few digits by the user's own choice.
    if (!(accuracy.error >= alarming_error) || accuracy.error < 1e4 * accuracy.equilibrated) return;
    report.condition_estimate =
        std::max(report.condition_estimate, accuracy.error / std::max(accuracy.equilibrated, epsilon<double>));
    const bool may_gain = accuracy.equilibrated > 1e-13 && accuracy.equilibrated > 1e-3 * settings.rtol;
    report.notes.push_back(fmt::format(
        "warning: the condition number is about {:.0e} or more, so x may have {} despite its small residual{}",
        report.condition_estimate, accuracy.error < 1 ? "only one or two correct digits" : "no correct digit",
        may_gain ? "; a smaller --rtol gives more" : ""));
}

void diagnose(Report& report, const Outcomes& outcomes, const Findings& findings, const Traits& traits,
              const Settings& settings) {
    const Outcome& worst = outcomes.worst_failure;
    if (!report.converged) explain_failure(report, worst, findings, traits, settings);

    if (findings.restarted_on_resume) {
        report.notes.emplace_back(
            "the preconditioner is not the one of the checkpoint, since it depends on the partition, so the method "
            "restarted");
    }
    if (const std::optional<NullSides> sides = findings.named_null_space) {
        report.notes.push_back(
            !sides->left
                ? "the null space is that of A and not of its adjoint, so b is left whole, and x has no part in it"
                : fmt::format("the null space held {:.1e} of b, which was removed; the residual is that of the rest{}",
                              report.null_space_removed, sides->right ? ", and x has no part in it" : ""));
    } else if (traits.constant_is_null) {
        report.notes.emplace_back(
            "every row of A sums to zero, so any constant may be added to x; --null-space constant gives the x of mean "
            "zero");
    } else if (findings.factors.singular && report.converged) {
        report.notes.emplace_back("the matrix is singular, so x is one solution of many");
    }

    const double seen = std::max(findings.iteration_condition, findings.factors.condition);
    Accuracy accuracy = outcomes.accuracy;
    if (seen > 0 || accuracy.condition > 1 / std::sqrt(epsilon<double>))
        report.condition_estimate = std::max(seen, accuracy.condition);
    const bool known_singular = findings.named_null_space || traits.constant_is_null || findings.factors.singular;
    accuracy.error =
        known_singular
            ? 0
            : std::max({accuracy.error, findings.factors.condition * epsilon<double>, findings.factors.error});
    note_accuracy(report, accuracy, settings);
}

}  // namespace krylith
