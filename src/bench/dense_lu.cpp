#include <fmt/core.h>

#include <algorithm>

#include "bench/dense.hpp"
#include "bench/dense_support.hpp"
#include "core/stopwatch.hpp"
#include "device/vendor_baseline.hpp"
#include "linalg/vector_kernels.hpp"
#include "linalg/vectors.hpp"
#include "partition/row_partition.hpp"
#include "precond/direct/refined_lu.hpp"
#include "strategy/memory_need.hpp"

namespace krylith::bench {
namespace {

constexpr double condition = 1e3;
constexpr double tolerance = 1e-8;

RowRange even_range(const Communicator& ranks, Index n) {
    const RowPartition rows = RowPartition::even(n, ranks.size());
    return {rows.first(ranks.rank()), rows.count(ranks.rank()), n};
}

const char* matrix_kind(bool definite) { return definite ? "positive definite" : "general"; }

/// The solves of one system, which are printed and added to `times`.
class LuBench {
public:
    LuBench(const Context& context, Index n, bool definite, const LineSink& print, std::vector<LuTime>& times)
        : context_(context),
          print_(print),
          times_(times),
          kind_(matrix_kind(definite)),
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
        return Factoring::usual(a_.entries().layout(), *a_.streams().main, single);
    }

    /// As on several ranks.
    [[nodiscard]] Factoring in_panels(bool single) {
        Factoring how = usual(single);
        how.block = a_.entries().layout().rows.block;
        how.lu.always_buffered = !single;
        return how;
    }

    void measure_vendor(VendorBaseline& baseline) {
        const DistributedMatrix<double> copy(context_, a_.entries().layout());
        const auto x = MatrixView<double>::packed(x_.column(0), n_, 1);
        Stream& stream = *a_.streams().main;
        const std::vector<double> medians = median_seconds(
            context_, 0.2,
            {{[&] { baseline.factor(copy.local()); }, [&] { stream.copy(copy.local(), a_.entries().local()); }},
             {[&] { baseline.solve(copy.local(), x); },
              [&] { stream.copy(x, MatrixView<double>::packed(b_.column(0), n_, 1)); }}});
        vendor_factor_ = medians[0];
        vendor_solve_ = medians[1];
        const Vectors<double> residual(context_.device(), n_, 1);
        const Cell<double> squared_norm(context_.device());
        a_.residual(b_.column(0), x.data, residual.column(0), squared_norm.data());
        show(baseline.facts().lapack + " getrf, getrs",
             {vendor_factor_, vendor_solve_, 1, std::sqrt(squared_norm.get()) / b_norm_, ""});
    }

    /// Shows the median of `runs`, after one that does not count. Factoring includes the copy that it overwrites.
    void measure(const std::string& name, const Factoring& how, int runs, bool with_phases) {
        std::vector<Run> all;
        for (int run = 0; run <= runs; ++run) all.push_back(run_once(how, with_phases));
        std::sort(all.begin() + 1, all.end(),
                  [](const Run& a, const Run& b) { return a.factor + a.solve < b.factor + b.solve; });
        show(name, all[1 + runs / 2]);
    }

    void sweep(bool single) {
        const auto vary = [&](const std::string& name, const std::function<void(Factoring&)>& change) {
            Factoring how = in_panels(single);
            change(how);
            measure(fmt::format("  {}: {}", single ? "mixed" : "double", name), how, 1, true);
        };
        vary("no look-ahead", [](Factoring& how) { how.lu.look_ahead = false; });
        for (const int spare : {0, 16}) {
            vary(fmt::format("{} spare SMs", spare), [&](Factoring& how) { how.lu.spare_multiprocessors = spare; });
        }
        if (single) vary("three TF32 products", [](Factoring& how) { how.lu.arithmetic = Arithmetic::split_tf32; });
        if (single) vary("one TF32 product", [](Factoring& how) { how.lu.arithmetic = Arithmetic::tf32; });
        if (!alone()) return;
        vary("blocks half as wide", [](Factoring& how) { how.block /= 2; });
        vary("blocks twice as wide", [](Factoring& how) { how.block *= 2; });
        vary("whole, by getrf", [&](Factoring& how) { how = {single, {}, n_}; });
        if (!single) vary("tournament", [](Factoring& how) { how.lu.always_tournament = true; });
    }

private:
    struct Run {
        double factor;
        double solve;
        Index steps;
        double residual;
        std::string remarks;
    };

    Run run_once(const Factoring& how, bool with_phases) {
        x_.zero();
        context_.device().wait();
        context_.ranks().barrier();
        Timeline timeline;
        Stopwatch watch;
        RefinedLu<double> lu(a_, how, with_phases ? &timeline : nullptr);
        const double factor = context_.ranks().max(watch.lap());
        const auto outcome = lu.solve(b_.block(), x_.block(), std::array{tolerance * b_norm_}, 1000);
        Run run{factor, context_.ranks().max(watch.lap()), outcome.iterations, outcome.residuals[0] / b_norm_,
                how.single && !lu.mixed() ? "  went over to double" : ""};
        if (with_phases) run.remarks += "\n    seconds in";
        for (const auto& [phase, seconds] : timeline.seconds())
            run.remarks += fmt::format("  {} {:.3f}", phase, seconds);
        return run;
    }

    void show(const std::string& name, const Run& run) {
        times_.push_back(
            {n_, kind_, name.substr(name.find_first_not_of(' ')), run.factor, run.solve, run.steps, run.residual});
        const auto speed_up = [](double theirs, double ours) {
            return theirs > 0 ? fmt::format("{:.2f}x", theirs / ours) : "-";
        };
        print_(fmt::format("{:<31} {:>8.3f} {:>8.3g} {:>7} {:>8.3f} {:>5} {:>9.1e} {:>7}{}", name, run.factor,
                           2 * std::pow(static_cast<double>(n_), 3) / 3e12 / run.factor,
                           speed_up(vendor_factor_, run.factor), run.solve, run.steps, run.residual,
                           speed_up(vendor_factor_ + vendor_solve_, run.factor + run.solve), run.remarks));
    }

    const Context& context_;
    const LineSink& print_;
    std::vector<LuTime>& times_;
    const char* kind_;
    Index n_;
    DenseMatrix<double> a_;
    Vectors<double> b_;
    Vectors<double> x_;
    double b_norm_ = 0;
    double vendor_factor_ = 0;
    double vendor_solve_ = 0;
};

}  // namespace

std::vector<LuTime> measure_lu(const Context& context, const DenseRequest& request, const LineSink& print) {
    const auto baseline = VendorBaseline::make(context.device());
    const Index n = request.size > 0 ? request.size : (baseline->facts().multiprocessors > 0 ? 16384 : 2048);
    const double bytes = 3 * sizeof(double) * std::pow(static_cast<double>(n), 2);  // A is a product of two others
    require_fit(context, {bytes, 0, bytes}, fmt::format("a dense system of order {}", n));
    print(fmt::format("Dense solves of order {} and condition number {:g}, to {:g}, on {} x {}", n, condition,
                      tolerance, context.ranks().size(), context.device().description()));
    std::vector<LuTime> times;
    for (const bool definite : {false, true}) {
        print(fmt::format("\n{:<31} {:>8} {:>8} {:>7} {:>8} {:>5} {:>9} {:>7}", matrix_kind(definite), "factor s",
                          "TFLOP/s", "speed", "solve s", "steps", "residual", "in all"));
        LuBench bench(context, n, definite, print, times);
        if (bench.alone()) bench.measure_vendor(*baseline);
        bench.measure("double", bench.usual(false), 3, false);
        if (bench.alone()) bench.measure("double, in panels", bench.in_panels(false), 3, request.sweep);
        if (request.sweep && !definite) bench.sweep(false);
        bench.measure("mixed", bench.usual(true), 3, request.sweep);
        if (request.sweep && !definite) bench.sweep(true);
    }
    return times;
}

}  // namespace krylith::bench
