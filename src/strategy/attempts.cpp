#include "strategy/attempts.hpp"

#include <algorithm>

#include "core/errors.hpp"
#include "precond/child.hpp"

namespace krylith {
namespace {

/// Up to so many multiply-adds for each entry, ordering a matrix takes longer than factoring it. That holds for
/// circuits, for meshes in two dimensions up to a few million rows, and in three up to about 15,000.
constexpr double light_factors = 5000;
/// With a weak diagonal an iteration is less likely to succeed, and the estimate, which knows of no matching, too high.
constexpr double light_factors_if_weak = 100'000;
/// Hosts may still take too long over them beside the steps of GPUs, which are counted here.
constexpr double most_steps_for_first_factors = 20'000;

bool may_factor(const Settings& settings, const Traits& traits) {
    return traits.can_factor && settings.spec.word("direct") != "never";
}

/// Whether Jacobi's iterations on a mesh are likely to cost less than setting up multigrid. On a GPU that takes
/// hundreds of launches however small the matrix is, so a small mesh has to be long or flat to repay them. A step on it
/// waits for its longest thread, and so takes longer with long rows.
bool is_small(const Traits& traits) {
    const double row_length = static_cast<double>(traits.nonzeros) / static_cast<double>(traits.rows);
    const bool is_compact = traits.survey.span * (1 + row_length / 25) < 150;
    return traits.rows < 20'000 || (traits.on_gpu && traits.nonzeros < 8'000'000 && is_compact);
}

bool nearly_all(Index count, const Traits& traits) { return count >= traits.rows - traits.rows / 100; }

bool suits_amg(const Traits& traits) {
    const Structure& s = traits.structure;
    return traits.sparse && traits.room_for_amg && nearly_all(traits.rows - traits.survey.weak, traits) &&
           std::max(s.positive_diagonals, s.negative_diagonals) == traits.rows;
}

bool looks_elliptic(const Traits& traits) {
    return suits_amg(traits) && 2 * (traits.survey.balanced - traits.survey.shifted) > traits.rows - traits.fixed_rows;
}

/// The method that the matrix's symmetry allows with a preconditioner, and that is usually fastest.
const MethodType* usual_method(const PreconditionerType& type, const Settings& settings, const Traits& traits) {
    const Structure& s = traits.structure;
    if (settings.method != nullptr) return settings.method;
    if (!nature_of(type, settings.spec).symmetric) return method_named("gmres");
    if (s.may_be_definite) return method_named("cg");
    if (type.prefers_gmres || settings.restart || settings.basis) return method_named("gmres");
    if (s.symmetric && !s.hermitian && type.diagonal) return method_named("cocg");
    if (settings.mixed == true) return method_named("gmres");
    if (s.hermitian && type.diagonal) return method_named("minres");
    // With nothing stronger to go on to, the method that cannot break down comes first.
    return method_named(settings.preconditioner != nullptr || !traits.sparse ? "gmres" : "bicgstab");
}

/// Whether a preconditioner has the symmetry that a method needs.
bool go_together(const MethodType& method, const PreconditionerType& type, const Settings& settings,
                 const Traits& traits) {
    if (type.diagonal || method.needs == MethodType::Needs::nothing) return true;
    if (method.has_pipelined_form && settings.pipelined == true) return false;
    return type.symmetric && traits.structure.may_be_definite;
}

AttemptSpec priced(const MethodType* method, const PreconditionerType& type, const Traits& traits) {
    return {method, &type, cost_of({method, &type}, traits)};
}

AttemptSpec direct_solve(const Traits& traits) {
    AttemptSpec attempt = priced(method_named("gmres"), *preconditioner_named("lu"), traits);
    attempt.direct = true;
    return attempt;
}

AttemptOrder with_named_preconditioner(const Settings& settings, const Traits& traits) {
    const PreconditionerType& type = *settings.preconditioner;
    const MethodType* first = usual_method(type, settings, traits);
    if (first->has_pipelined_form && settings.pipelined == true && !type.diagonal) {
        refuse("--cg-form pipelined takes --precond jacobi or none only");
    }
    AttemptOrder attempts{{priced(first, type, traits)}, {}};
    if (settings.method == nullptr && !nature_of(type, settings.spec).variable)
        attempts.in_order.push_back(priced(method_named(first->restarted ? "bicgstab" : "gmres"), type, traits));
    return attempts;
}

std::string why_jacobi(const Traits& traits) {
    if (!traits.sparse) return "the matrix is dense, so jacobi";
    if (nearly_all(traits.survey.dominant, traits)) return "the diagonal dominates, so jacobi first";
    if (is_small(traits)) return "the matrix is small, so jacobi first";
    return traits.room_for_amg ? "the matrix does not look elliptic, so jacobi first"
                               : "memory is too short for amg, so jacobi first";
}

}  // namespace

bool may_start_with_factors(const Settings& settings, const Traits& traits) {
    const RowSurvey& rows = traits.survey;
    const bool asks_for_iteration = settings.direct || settings.method != nullptr ||
                                    settings.preconditioner != nullptr || settings.restart || settings.basis ||
                                    settings.pipelined == true;
    const Index free_rows = traits.rows - traits.fixed_rows;
    const bool second_order = 2 * rows.heavy < free_rows;
    const bool plainly_elliptic = second_order && looks_elliptic(traits);
    const Index tame = rows.damped + (second_order ? rows.balanced - rows.shifted : 0);
    const bool easy = nearly_all(rows.dominant, traits) || (rows.weak == 0 && 4 * (traits.rows - tame) < free_rows);
    return may_factor(settings, traits) && !asks_for_iteration && !plainly_elliptic && !easy &&
           traits.factor_work().fill.multiply_adds <=
               (traits.weak_diagonal() ? light_factors_if_weak : light_factors) * static_cast<double>(traits.nonzeros);
}

AttemptCost cost_of(const AttemptSpec& attempt, const Traits& traits) {
    return attempt.preconditioner->cost({static_cast<double>(traits.rows), static_cast<double>(traits.nonzeros),
                                         traits.ranks, traits.on_gpu, looks_elliptic(traits),
                                         attempt.method->relative_cost, traits.factor_work(),
                                         traits.with_cudss.value_or(traits.on_gpu), traits.weak_diagonal()});
}

AttemptOrder choose_attempts(const Settings& settings, const Traits& traits) {
    if (settings.direct) return {{direct_solve(traits)}, {}};
    if (settings.preconditioner != nullptr) return with_named_preconditioner(settings, traits);

    AttemptOrder attempts;
    const auto add = [&](const char* name) {
        const PreconditionerType& type = *preconditioner_named(name);
        const MethodType* method = usual_method(type, settings, traits);
        const bool allowed = go_together(*method, type, settings, traits);
        if (allowed) attempts.in_order.push_back(priced(method, type, traits));
        return allowed;
    };
    const bool amg_first = !is_small(traits) && looks_elliptic(traits) && add("amg");
    const bool ilu_first =
        !amg_first && traits.weak_diagonal() && 10 * traits.survey.weak > traits.rows &&
        usual_method(*preconditioner_named("jacobi"), settings, traits)->needs == MethodType::Needs::nothing;
    attempts.why_first = amg_first   ? "the matrix is large and its rows nearly sum to zero, so amg first"
                         : ilu_first ? "many diagonal entries are zero or weak, so ilu with a matching first"
                                     : why_jacobi(traits);
    if (!ilu_first) add("jacobi");
    if (!traits.sparse) return attempts;
    if (!amg_first && suits_amg(traits) && (traits.structure.may_be_definite || looks_elliptic(traits))) add("amg");
    add("ilu");

    if (!may_factor(settings, traits)) {
        if (!settings.method && !attempts.in_order.back().method->restarted)
            attempts.in_order.push_back(priced(method_named("gmres"), *preconditioner_named("ilu"), traits));
        return attempts;
    }
    if (settings.method != nullptr) {
        add("lu");
    } else if (const AttemptSpec direct = direct_solve(traits); traits.fill &&
                                                                may_start_with_factors(settings, traits) &&
                                                                direct.cost.setup <= most_steps_for_first_factors) {
        attempts.in_order.insert(attempts.in_order.begin(), direct);
        attempts.why_first = "the matrix is not plainly elliptic and its factors are small, so lu first";
    } else {
        attempts.in_order.push_back(direct);
    }
    // Subdomains may fit where the whole does not, and on one rank they are the whole.
    if (traits.ranks > 1) add("schwarz");
    return attempts;
}

}  // namespace krylith
