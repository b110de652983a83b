#include <fmt/core.h>

#include "bench/dense.hpp"
#include "bench/dense_support.hpp"
#include "core/stopwatch.hpp"
#include "device/yardstick.hpp"
#include "krylov/refined_lu.hpp"
#include "linalg/vector_kernels.hpp"
#include "linalg/vectors.hpp"
#include "partition/row_partition.hpp"

namespace krylith::bench {
namespace {

constexpr double condition = 1e3;
constexpr double tolerance = 1e-8;

RowRange even_range(const Communicator& ranks, Index n) {
    const RowPartition rows = RowPartition::even(n, ranks.size());
    return {rows.first(ranks.rank()), rows.count(ranks.rank()), n};
}

/// The solves of one system.
class LuBench {
public:
    LuBench(const Context& context, Index n, bool definite, const LineSink& print)
        : context_(context),
          print_(print),
          n_(n),
          a_(context, conditioned_matrix(context, DenseMatrix<double>::layout_for(context, n), condition, definite),
             even_range(context.ranks(), n)),
          b_(context.device(), a_.rows(), 1),
          x_(context.device(), a_.rows(), 1) {
        context.device().run(a_.rows(), FillWithNoise<double>{b_.column(0), a_.range().first, 1});
        b_norm_ = norm(context, b_.column(0), a_.rows());
    }

    [[nodiscard]] bool alone() const { return context_.ranks().size() == 1; }

    [[nodiscard]] Factoring usual(bool single) {
        return Factoring::usual(a_.entries().layout(), *a_.lanes().main, single);
    }

    /// As on several ranks.
    [[nodiscard]] Factoring in_panels(bool single) {
        Factoring how = usual(single);
        how.block = a_.entries().layout().rows.block;
        how.lu.always_buffered = !single;
        return how;
    }

    void measure_vendor(Yardstick& yardstick) {
        const DistributedMatrix<double> copy(context_, a_.entries().layout());
        const auto x = MatrixView<double>::packed(x_.column(0), n_, 1);
        Lane& lane = *a_.lanes().main;
        vendor_factor_ = median_seconds(
            context_, 1, [&] { yardstick.factor(copy.local()); },
            [&] { lane.copy(copy.local(), a_.entries().local()); });
        vendor_solve_ = median_seconds(
            context_, 0.1, [&] { yardstick.solve(copy.local(), x); },
            [&] { lane.copy(x, MatrixView<double>::packed(b_.column(0), n_, 1)); });
        const Vectors<double> residual(context_.device(), n_, 1);
        const Cell<double> squared_norm(context_.device());
        a_.residual(b_.column(0), x.data, residual.column(0), squared_norm.data());
        show(yardstick.facts().lapack + " getrf, getrs", vendor_factor_, vendor_solve_, 1,
             std::sqrt(squared_norm.get()) / b_norm_, "");
    }

    /// The last of `runs` counts. Factoring includes the copy of the matrix that the factors overwrite.
    void measure(const std::string& name, const Factoring& how, int runs, bool with_phases) {
        for (int run = 1; run <= runs; ++run) {
            x_.zero();
            context_.device().wait();
            context_.ranks().barrier();
            Timeline timeline;
            Stopwatch watch;
            RefinedLu<double> lu(a_, how, with_phases ? &timeline : nullptr);
            const double factor = context_.ranks().max(watch.lap());
            const auto outcome = lu.solve(b_.block(), x_.block(), std::array{tolerance * b_norm_}, 1000);
            const double solve = context_.ranks().max(watch.lap());
            if (run < runs) continue;
            show(name, factor, solve, outcome.iterations, outcome.residuals[0] / b_norm_,
                 how.single && !lu.mixed() ? "  went over to double" : "");
            std::string phases;
            for (const auto& [phase, seconds] : timeline.seconds())
                phases += fmt::format("  {} {:.3f}", phase, seconds);
            if (with_phases) print_("    seconds in" + phases);
        }
    }

    void sweep(bool single) {
        const auto vary = [&](const std::string& name, const std::function<void(Factoring&)>& change) {
            Factoring how = in_panels(single);
            change(how);
            measure("  " + name, how, 2, true);
        };
        vary("no look-ahead", [](Factoring& how) { how.lu.look_ahead = false; });
        vary("16 spare SMs", [](Factoring& how) { how.lu.spare_multiprocessors = 16; });
        if (single) {
            vary("one TF32 product", [](Factoring& how) { how.lu.arithmetic = Arithmetic::tf32; });
            vary("split in bfloat16", [](Factoring& how) { how.lu.arithmetic = Arithmetic::split_bf16; });
        }
        if (!alone()) return;
        vary("blocks half as wide", [](Factoring& how) { how.block /= 2; });
        vary("blocks twice as wide", [](Factoring& how) { how.block *= 2; });
        if (single) vary("whole, by getrf", [&](Factoring& how) { how.block = n_; });
        if (!single) vary("tournament", [](Factoring& how) { how.lu.always_tournament = true; });
    }

private:
    void show(const std::string& name, double factor, double solve, Index steps, double residual, const char* remark) {
        const auto speed_up = [](double theirs, double ours) {
            return theirs > 0 ? fmt::format("{:.2f}x", theirs / ours) : "-";
        };
        print_(fmt::format("{:<24} {:>8.3f} {:>8.3g} {:>7} {:>8.3f} {:>5} {:>9.1e} {:>7}{}", name, factor,
                           2 * std::pow(static_cast<double>(n_), 3) / 3e12 / factor, speed_up(vendor_factor_, factor),
                           solve, steps, residual, speed_up(vendor_factor_ + vendor_solve_, factor + solve), remark));
    }

    const Context& context_;
    const LineSink& print_;
    Index n_;
    DenseMatrix<double> a_;
    Vectors<double> b_;
    Vectors<double> x_;
    double b_norm_ = 0;
    double vendor_factor_ = 0;
    double vendor_solve_ = 0;
};

}  // namespace

void measure_lu(const Context& context, const DenseRequest& request, const LineSink& print) {
    const auto yardstick = Yardstick::make(context.device());
    const Index n = request.size > 0 ? request.size : (yardstick->facts().multiprocessors > 0 ? 16384 : 2048);
    print(fmt::format("Dense solves of order {} and condition number {:g}, to {:g}, on {} x {}", n, condition,
                      tolerance, context.ranks().size(), context.device().description()));
    for (const bool definite : {false, true}) {
        print(fmt::format("\n{:<24} {:>8} {:>8} {:>7} {:>8} {:>5} {:>9} {:>7}",
                          definite ? "positive definite" : "general", "factor s", "TFLOP/s", "speed", "solve s",
                          "steps", "residual", "in all"));
        LuBench bench(context, n, definite, print);
        if (bench.alone()) bench.measure_vendor(*yardstick);
        if (!definite) {
            bench.measure("double", bench.usual(false), 2, false);
            if (bench.alone()) bench.measure("double, in panels", bench.in_panels(false), 2, request.sweep);
            if (request.sweep) bench.sweep(false);
        }
        bench.measure("mixed", bench.usual(true), 2, request.sweep);
        if (request.sweep) bench.sweep(true);
    }
}

}  // namespace krylith::bench
