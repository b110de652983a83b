#include "partition/gemm_plan.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <optional>

#include "core/errors.hpp"

namespace krylith {
namespace {

/// The plan on a grid of these many parts along m, n and k.
GemmPlan on_grid(const GemmShape& shape, const std::array<int, 3>& parts, Index longest_block) {
    GemmPlan plan{shape, {}};
    const auto [m_parts, n_parts, k_parts] = parts;
    if (k_parts > 1 && n_parts == 1) plan.cut = dimension_n;
    if (k_parts > 1 && m_parts == 1 && (n_parts > 1 || shape.lengths[dimension_m] > shape.lengths[dimension_n])) {
        plan.cut = dimension_m;
    }
    // A dimension needs a block for each rank among which an operand divides it.
    std::array<Index, 3> owners{m_parts, n_parts, k_parts};
    for (const Role operand : operands) {
        const Dimension divided = plan.divided(operand);
        owners[divided] = std::max(owners[divided], Index{parts[divided]} * parts[lacking(operand)]);
    }
    const std::array steps{n_parts, 1, m_parts * n_parts};
    for (int d = 0; d < 3; ++d) {
        const Index length = std::max<Index>(shape.lengths[d], 1);
        const Index rounds = ceil_divide(length, owners[d] * longest_block);
        plan.axes[d] = Axis::strided(shape.lengths[d], ceil_divide(length, owners[d] * rounds), parts[d], steps[d]);
    }
    return plan;
}

/// Those with fewer parts along k come first.
void for_each_grid(int ranks, const std::function<void(const std::array<int, 3>&)>& visit) {
    std::vector<int> divisors;
    for (int divisor = 1; divisor <= ranks; ++divisor) {
        if (ranks % divisor == 0) divisors.push_back(divisor);
    }
    for (const int k_parts : divisors) {
        for (const int m_parts : divisors) {
            if (ranks / k_parts % m_parts == 0) visit({m_parts, ranks / k_parts / m_parts, k_parts});
        }
    }
}

/// The plan that leaves an operand as it lies. The panels follow the blocks of `guide`, another operand.
GemmPlan around(const GemmShape& shape, const std::array<Layout, 3>& layouts, Role stationary, Role guide) {
    GemmPlan plan{shape, {}, lacking(stationary)};
    plan.axes[shape.dimensions(stationary)[0]] = layouts[stationary].rows;
    plan.axes[shape.dimensions(stationary)[1]] = layouts[stationary].columns;
    const Axis& followed = shape.dimensions(guide)[0] == plan.cut ? layouts[guide].rows : layouts[guide].columns;
    plan.axes[plan.cut] = {followed.length, followed.block};
    return plan;
}

void keep_better(std::optional<GemmPlan>& best, GemmPlan candidate) {
    if (!best || candidate.words() < best->words()) best = std::move(candidate);
}

}  // namespace

GemmShape GemmShape::of(const std::string& a_name, std::array<Index, 2> a, Op op_a, const std::string& b_name,
                        std::array<Index, 2> b, Op op_b) {
    const auto describe = [](const std::string& name, std::array<Index, 2>& shape, Op op) {
        std::string text = fmt::format("{} is {} x {}", name, shape[0], shape[1]);
        if (std::max(shape[0], shape[1]) > std::numeric_limits<LocalIndex>::max()) {
            refuse("{}, but a product takes at most 2^31 - 1 rows and columns", text);
        }
        if (op == Op::none) return text;
        std::swap(shape[0], shape[1]);
        return text + fmt::format(" (transposed, {} x {})", shape[0], shape[1]);
    };
    const std::string a_text = describe(a_name, a, op_a);
    const std::string b_text = describe(b_name, b, op_b);
    if (a[1] != b[0]) {
        refuse("the shapes do not match: {} and {}, but the first needs as many columns as the second has rows", a_text,
               b_text);
    }
    return {{a[0], b[1], a[1]}, op_a, op_b};
}

void GemmShape::require_result(const std::string& name, std::array<Index, 2> c) const {
    if (c[0] == lengths[dimension_m] && c[1] == lengths[dimension_n]) return;
    refuse("the shapes do not match: {} is {} x {}, but the product is {} x {}", name, c[0], c[1], lengths[dimension_m],
           lengths[dimension_n]);
}

std::array<Dimension, 2> GemmShape::dimensions(Role operand) const {
    using Pair = std::array<Dimension, 2>;
    if (operand == operand_a) return op_a == Op::none ? Pair{dimension_m, dimension_k} : Pair{dimension_k, dimension_m};
    if (operand == operand_b) return op_b == Op::none ? Pair{dimension_k, dimension_n} : Pair{dimension_n, dimension_k};
    return {dimension_m, dimension_n};
}

Index GemmShape::entries(Role operand) const {
    return lengths[dimensions(operand)[0]] * lengths[dimensions(operand)[1]];
}

double GemmShape::multiplications() const {
    return static_cast<double>(entries(operand_c)) * static_cast<double>(lengths[dimension_k]);
}

Dimension GemmPlan::divided(Role operand) const { return operand == stationary() ? shape.dimensions(operand)[1] : cut; }

Layout GemmPlan::layout(Role operand) const {
    const auto axis = [&](Dimension d) {
        return d == divided(operand) ? axes[d].subdivided(axes[lacking(operand)]) : axes[d];
    };
    return {axis(shape.dimensions(operand)[0]), axis(shape.dimensions(operand)[1])};
}

double GemmPlan::words(Role operand) const {
    return static_cast<double>(shape.entries(operand)) * (axes[lacking(operand)].parts() - 1) +
           static_cast<double>(realigned[operand]);
}

GemmPlan plan_gemm(const GemmShape& shape, int ranks, Index block) {
    std::optional<GemmPlan> best;
    for_each_grid(ranks, [&](const std::array<int, 3>& parts) { keep_better(best, on_grid(shape, parts, block)); });
    return *best;
}

GemmPlan plan_gemm(const GemmShape& shape, const std::array<Layout, 3>& layouts, Index block) {
    std::optional<GemmPlan> best;
    const auto consider = [&](GemmPlan plan) {
        if (best && plan.words() >= best->words()) return;
        for (const Role operand : operands) {
            plan.realigned[operand] = entries_that_move(layouts[operand], plan.layout(operand));
        }
        keep_better(best, std::move(plan));
    };
    for (const Role stationary : {operand_c, operand_a, operand_b}) {
        for (const Role guide : operands) {
            if (guide != stationary) consider(around(shape, layouts, stationary, guide));
        }
    }
    for_each_grid(layouts[0].ranks(), [&](const std::array<int, 3>& parts) { consider(on_grid(shape, parts, block)); });
    return *best;
}

double least_words(const GemmShape& shape, int ranks) {
    std::array<Index, 3> sorted = shape.lengths;
    std::sort(sorted.begin(), sorted.end());
    if (sorted[0] == 0 || ranks == 1) return 0;
    const auto k = static_cast<double>(sorted[0]);
    const auto n = static_cast<double>(sorted[1]);
    const auto m = static_cast<double>(sorted[2]);
    const double p = ranks;
    double touched = 3 * std::pow(m * n * k / p, 2.0 / 3);
    if (p <= m / n) {
        touched = (m * n + m * k) / p + n * k;
    } else if (p <= m * n / (k * k)) {
        touched = 2 * std::sqrt(m * n * k * k / p) + m * n / p;
    }
    return p * touched - (m * n + m * k + n * k);
}

}  // namespace krylith
