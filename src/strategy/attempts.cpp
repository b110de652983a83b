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
/// Beside the preconditioner for a recognised kind, only plane meshes and tiny ones are worth factoring.
constexpr double light_factors_of_a_kind = 1000;
/// From this size on, the preconditioner for a recognised kind beats even the factors of a plane mesh.
constexpr Index most_rows_for_first_factors = 100'000;
/// Below it, no set-up pays before Jacobi has been tried.
constexpr Index least_rows_for_a_kind = 2000;

using Place = Recognition::Place;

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

/// Whether the iteration limit is enough for multigrid, but not for a trial of Jacobi before it.
bool limit_calls_for_multigrid(const Settings& settings, const Traits& traits) {
    constexpr Index steps_of_multigrid = 30;
    constexpr Index steps_of_both = 400;
    const Index limit = settings.max_iterations;
    return limit >= steps_of_multigrid && limit < std::min(steps_of_both, traits.rows);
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
    if (traits.is_dominant()) return "the diagonal dominates, so jacobi first";
    if (is_small(traits)) return "the matrix is small, so jacobi first";
    return traits.room_for_amg ? "the matrix does not look elliptic, so jacobi first"
                               : "memory is too short for amg, so jacobi first";
}

/// Collects the attempts in their order, and leaves out those whose method and preconditioner do not go together.
class Planner {
public:
    Planner(const Settings& settings, const Traits& traits) : settings_(settings), traits_(traits) {}

    AttemptOrder plan() && {
        add_iterations();
        if (traits_.sparse) may_factor(settings_, traits_) ? add_factors() : add_last_resort();
        return std::move(order_);
    }

private:
    /// False if it is left out.
    bool add(const PreconditionerType& type) {
        const MethodType* method = usual_method(type, settings_, traits_);
        if (has(type.name) || !go_together(*method, type, settings_, traits_)) return false;
        order_.in_order.push_back(priced(method, type, traits_));
        return true;
    }
    bool add(const char* name) { return add(*preconditioner_named(name)); }
    [[nodiscard]] bool has(std::string_view name) const {
        return std::ranges::any_of(order_.in_order,
                                   [&](const AttemptSpec& a) { return a.preconditioner->name == name; });
    }
    /// The reason of the first counts.
    void explain(std::string why) {
        if (order_.why_first.empty()) order_.why_first = std::move(why);
    }

    /// After the preconditioner for a recognised kind come those for a matrix of which nothing is known.
    void add_iterations() {
        const Recognition& kind = traits_.recognised;
        const bool kind_first =
            kind.place == Place::hinted || (kind.place == Place::first && traits_.rows >= least_rows_for_a_kind);
        if (kind_first && add(*kind.preconditioner))
            explain(fmt::format("{}, so {} first", kind.evidence, kind.preconditioner->name));
        if (!is_small(traits_) && traits_.looks_elliptic() && add_multigrid())
            explain("the matrix is large and its rows nearly sum to zero, so amg first");
        if (limit_calls_for_multigrid(settings_, traits_) && traits_.looks_elliptic() && add_multigrid())
            explain("the iteration limit is low and the rows nearly sum to zero, so amg first");
        const bool starts_with_ilu =
            traits_.weak_diagonal() && 10 * traits_.survey.weak > traits_.rows &&
            usual_method(*preconditioner_named("jacobi"), settings_, traits_)->needs == MethodType::Needs::nothing;
        explain(starts_with_ilu ? "many diagonal entries are zero or weak, so ilu with a matching first"
                                : why_jacobi(traits_));
        if (!starts_with_ilu) add("jacobi");
        if (!traits_.sparse) return;
        if (kind.preconditioner != nullptr) add(*kind.preconditioner);
        if (traits_.suits_multigrid() && (traits_.structure.may_be_definite || traits_.looks_elliptic()))
            add_multigrid();
        add("ilu");
    }

    /// The two scalar kinds stand in for each other, and aggregation for any that could not be set up.
    bool add_multigrid() {
        const bool added = add("amg");
        const PreconditionerType* kind = traits_.recognised.preconditioner;
        if (traits_.looks_elliptic() && traits_.is_second_order() && (kind == nullptr || !kind->for_one_kind))
            add("classical");
        return added;
    }

    void add_last_resort() {
        if (settings_.method == nullptr && !order_.in_order.back().method->restarted)
            order_.in_order.push_back(priced(method_named("gmres"), *preconditioner_named("ilu"), traits_));
    }

    void add_factors() {
        if (settings_.method != nullptr) {
            add("lu");
        } else if (const AttemptSpec direct = direct_solve(traits_);
                   traits_.fill && may_start_with_factors(settings_, traits_) &&
                   direct.cost.setup <= most_steps_for_first_factors) {
            const Recognition& kind = traits_.recognised;
            order_.in_order.insert(order_.in_order.begin(), direct);
            order_.why_first = fmt::format(
                "{} and its factors are small, so lu first",
                kind.preconditioner != nullptr ? kind.evidence + "," : "the matrix is not plainly elliptic");
        } else {
            order_.in_order.push_back(direct);
        }
        // Subdomains may fit where the whole does not, and on one rank they are the whole.
        if (traits_.ranks > 1) add("schwarz");
    }

    const Settings& settings_;
    const Traits& traits_;
    AttemptOrder order_;
};

}  // namespace

bool may_start_with_factors(const Settings& settings, const Traits& traits) {
    const bool asks_for_iteration = settings.direct || settings.method != nullptr ||
                                    settings.preconditioner != nullptr || settings.restart || settings.basis ||
                                    settings.pipelined == true;
    if (!may_factor(settings, traits) || asks_for_iteration) return false;
    const double work = traits.factor_work().fill.multiply_adds / static_cast<double>(traits.nonzeros);
    const Recognition& kind = traits.recognised;
    if (kind.place == Place::hinted) return false;
    if (kind.place == Place::first) {
        // One that has a direct solve inside gains nothing on small factors.
        const bool small = traits.rows < most_rows_for_first_factors || kind.preconditioner->name == "helmholtz";
        const bool elliptic = kind.preconditioner->coarsens && traits.is_second_order() && traits.looks_elliptic();
        return small && !elliptic && work <= light_factors_of_a_kind;
    }
    const bool plainly_elliptic = traits.is_second_order() && traits.looks_elliptic();
    return !plainly_elliptic && !traits.is_easy() &&
           work <= (traits.weak_diagonal() ? light_factors_if_weak : light_factors);
}

AttemptCost cost_of(const AttemptSpec& attempt, const Traits& traits) {
    AttemptCost cost = attempt.preconditioner->cost(
        {static_cast<double>(traits.rows), static_cast<double>(traits.nonzeros), traits.ranks, traits.on_gpu,
         traits.looks_elliptic(), attempt.method->relative_cost, traits.factor_work(),
         traits.with_cudss.value_or(traits.on_gpu), traits.weak_diagonal()});
    // Where the preconditioner for its kind is slow, nothing promises that another iteration will be fast.
    const PreconditionerType* kind = traits.recognised.preconditioner;
    if (kind != nullptr && kind != attempt.preconditioner && !attempt.preconditioner->exact)
        cost.likely_steps = HUGE_VAL;
    return cost;
}

AttemptOrder choose_attempts(const Settings& settings, const Traits& traits) {
    if (settings.direct) return {{direct_solve(traits)}, {}};
    if (settings.preconditioner != nullptr) return with_named_preconditioner(settings, traits);
    return Planner(settings, traits).plan();
}

}  // namespace krylith
