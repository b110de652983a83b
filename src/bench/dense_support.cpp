#include "bench/dense_support.hpp"

#include <algorithm>
#include <numeric>

#include "bench/dense_kernels.hpp"
#include "core/stopwatch.hpp"
#include "linalg/dense/gemm.hpp"

namespace krylith::bench {
namespace {

std::pair<AxisPart, AxisPart> own_parts(const Context& context, const Layout& layout) {
    const Place place = layout.places()[context.ranks().rank()];
    return {{static_cast<LocalIndex>(layout.rows.block), layout.rows.parts(), place.row},
            {static_cast<LocalIndex>(layout.columns.block), layout.columns.parts(), place.column}};
}

std::vector<LocalIndex> shuffled(Index n, std::uint64_t seed) {
    std::vector<LocalIndex> order(n);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](LocalIndex i) { return noise(seed, i); });
    return order;
}

}  // namespace

void fill_with_noise(const Context& context, Stream& stream, const DistributedView<double>& matrix,
                     std::uint64_t seed) {
    const auto [rows, columns] = own_parts(context, matrix.layout);
    stream.for_each(matrix.local.rows, matrix.local.columns, NoiseEntries{matrix.local, rows, columns, seed});
}

DistributedMatrix<double> conditioned_matrix(const Context& context, const Layout& layout, double condition,
                                             bool definite) {
    const Index n = layout.rows.length;
    const auto stream = Stream::make(context.device(), Stream::Kind::main);
    const auto orthogonal = [&](std::uint64_t seed, double spread, bool random_signs) {
        const auto [rows, columns] = own_parts(context, layout);
        const Buffer<LocalIndex> shuffle(context.device(), shuffled(n, seed));
        DistributedMatrix<double> matrix(context, layout);
        stream->for_each(matrix.local().rows, matrix.local().columns,
                         ScaledHartley{matrix.local(), rows, columns, n, shuffle.data(), spread, random_signs});
        return matrix;
    };
    const DistributedMatrix<double> left = orthogonal(1, condition, !definite);
    const DistributedMatrix<double> right = orthogonal(definite ? 1 : 2, 1, false);
    DistributedMatrix<double> product(context, layout);
    const GemmTask<double> task{1, left.view(), right.view(), 0, product.view()};
    Gemm gemm(context);
    gemm.run(plan_gemm({{n, n, n}, Op::none, Op::transpose}, task.layouts(), gemm.panel()), task);
    return product;
}

std::vector<double> median_seconds(const Context& context, double budget, const std::vector<Contender>& contenders) {
    const auto time = [&](const Contender& contender) {
        contender.prepare();
        context.device().wait();
        context.ranks().barrier();
        const Stopwatch watch;
        contender.work();
        context.device().wait();
        return context.ranks().max(watch.seconds());
    };
    std::vector<double> medians;
    for (const Contender& contender : contenders) medians.push_back(time(contender));
    if (budget == 0) return medians;

    constexpr int enough_rounds = 100;
    std::vector<std::vector<double>> times(contenders.size());
    double spent = 0;
    for (int round = 0; round < 3 || (spent < budget && round < enough_rounds); ++round) {
        // A GPU at its power limit changes its clock in waves, so no contender keeps its place in the order.
        for (std::size_t turn = 0; turn < contenders.size(); ++turn) {
            const std::size_t i = (turn + round) % contenders.size();
            spent += times[i].emplace_back(time(contenders[i]));
        }
    }
    for (std::size_t i = 0; i < contenders.size(); ++i) {
        std::ranges::sort(times[i]);
        medians[i] = times[i][times[i].size() / 2];
    }
    return medians;
}

}  // namespace krylith::bench
