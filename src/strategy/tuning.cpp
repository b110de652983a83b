#include "strategy/tuning.hpp"

#include <algorithm>

#include "linalg/sparse/ghost_zone.hpp"

namespace krylith {
namespace {

constexpr int shortest_restart = 8;

/// A smaller matrix stays in the cache, where single precision saves little and still costs iterations.
constexpr double least_bytes_for_mixed = 8e6;

template <class Value>
std::vector<Value> named_or(const std::optional<Value>& named, std::vector<Value> choices) {
    return named ? std::vector<Value>{*named} : choices;
}

int fitted(int restart, Index global_rows) { return static_cast<int>(std::min<Index>(restart, global_rows)); }

void add_restarted_specs(const Settings& settings, const MethodType& method, const Workload& work, int restart,
                         bool mixed, std::vector<MethodSpec>& specs) {
    // mgs and cgs2 cost more than dcgs2 on every count, so they run only when named.
    for (const BasisKind kind : named_or(settings.basis, {BasisKind::sstep, BasisKind::incomplete, BasisKind::dcgs2})) {
        MethodSpec spec{&method, mixed, false, restart, settings.basis_settings(kind, restart)};
        specs.push_back(spec);
        if (kind != BasisKind::sstep || settings.matrix_powers || work.ghosts == 0) continue;
        spec.basis.matrix_powers = true;
        if (spec.basis.block_steps * work.ghosts <= std::max<double>(work.rows, small_ghost_zone))
            specs.push_back(spec);
    }
}

}  // namespace

std::vector<MethodSpec> allowed_specs(const Settings& settings, const MethodType& method, const Workload& work,
                                      Index global_rows, double free_bytes) {
    using enum MethodType::Single;
    if (method.has_pipelined_form && settings.pipelined == true) return {{&method, false, true}};
    std::vector<bool> precisions{method.single != never && settings.mixed == true};
    if (method.single == where_it_pays && !settings.mixed && work.matrix_bytes() >= least_bytes_for_mixed)
        precisions.push_back(true);
    std::vector<MethodSpec> specs;
    if (!method.restarted) {
        for (const bool mixed : precisions) specs.push_back({&method, mixed});
        const bool has_messages = work.rows < static_cast<double>(global_rows);
        if (method.has_pipelined_form && !settings.pipelined && settings.mixed != true && has_messages)
            specs.push_back({&method, false, true});
        return specs;
    }

    int restart = fitted(settings.restart.value_or(usual_restart), global_rows);
    const auto fits = [&] { return method_bytes({&method, precisions.front(), false, restart}, work) <= free_bytes; };
    while (!settings.restart && restart > shortest_restart && !fits()) --restart;
    for (const bool mixed : precisions) add_restarted_specs(settings, method, work, restart, mixed, specs);
    return specs;
}

MethodSpec usual_spec(const Settings& settings, const AttemptSpec& attempt, const Workload& work, Index global_rows,
                      double free_bytes) {
    using enum MethodType::Single;
    const MethodType* method = attempt.method;
    // GMRES refines what the factors give, which mends pivots that were small or had to be shifted.
    if (attempt.direct) return {method, false, false, fitted(usual_restart, global_rows), {BasisKind::cgs2}, true};
    if (method->has_pipelined_form && settings.pipelined == true) return {method, false, true};
    const PreconditionerType& type = *attempt.preconditioner;
    const bool single_pays = work.matrix_bytes() >= least_bytes_for_mixed && type.single_pays &&
                             (method->single == where_it_pays || type.single_inside);
    MethodSpec spec{method, (method->single != never || type.single_inside) && type.has_single() &&
                                settings.mixed.value_or(single_pays)};
    if (!method->restarted) return spec;
    spec.restart = fitted(settings.restart.value_or(std::max(usual_restart, type.restart)), global_rows);
    // Flexible GMRES keeps two vectors for each step.
    const auto fits = [&] {
        return method_bytes({method, spec.mixed && !type.single_inside, false, 2 * spec.restart}, work) <= free_bytes;
    };
    while (!settings.restart && spec.restart > shortest_restart && !fits()) --spec.restart;
    spec.basis = settings.basis_settings(settings.basis.value_or(BasisKind::dcgs2), spec.restart);
    return spec;
}

std::vector<RankedSpec> rank_specs(const std::vector<MethodSpec>& specs, const Workload& work,
                                   const MachineRates& rates) {
    // A form that is less stable has to promise a clear gain. Single precision is asked for one in its bytes alone,
    // since launches and messages take the same time in either, and make up ever more of a step as ranks are added.
    const MachineRates streaming{rates.bytes_per_second, rates.multiply_adds_per_second};
    const auto score = [&](const RankedSpec& c) {
        return c.modelled_seconds * (c.spec.pipelined ? 1.15 : 1) +
               (c.spec.mixed ? 0.1 * step_seconds(c.spec, work, streaming) : 0);
    };
    std::vector<RankedSpec> ranked;
    ranked.reserve(specs.size());
    for (const MethodSpec& spec : specs) ranked.push_back({spec, step_seconds(spec, work, rates)});
    std::stable_sort(ranked.begin(), ranked.end(), [&](const auto& a, const auto& b) { return score(a) < score(b); });
    return ranked;
}

}  // namespace krylith
