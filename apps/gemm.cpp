#include <fmt/core.h>

#include <algorithm>

#include "commands.hpp"
#include "core/errors.hpp"
#include "gemm_options.hpp"
#include "inputs.hpp"
#include "io/array_file.hpp"
#include "io/block_cyclic.hpp"
#include "io/input.hpp"
#include "io/limits.hpp"
#include "linalg/dense/host_gemm.hpp"
#include "solver_flags.hpp"

namespace krylith::app {
namespace {

/// The operands as their files describe them.
struct Inputs {
    Inputs(const Job& job, const GemmOptions& options)
        : a(find_named_matrix(job, "A")),
          b(find_named_matrix(job, "B")),
          shape(GemmShape::of(a.location.name(), {a.rows, a.columns}, options.op_a, b.location.name(),
                              {b.rows, b.columns}, options.op_b)),
          files{a.location.file, b.location.file},
          complex(a.complex || b.complex),
          single(a.single_precision && b.single_precision) {
        if (job.arguments.has("add")) {
            c = find_named_matrix(job, "add");
            shape.require_result(c->location.name(), {c->rows, c->columns});
            files.push_back(c->location.file);
            complex = complex || c->complex;
            single = single && c->single_precision;
        }
        if (!complex && (options.alpha.im != 0 || options.beta.im != 0)) {
            refuse("--alpha and --beta must be real, since the matrices are");
        }
        if (options.tf32 && !single) refuse("--tf32 needs matrices in single precision");
    }

    io::StoredMatrix a;
    io::StoredMatrix b;
    std::optional<io::StoredMatrix> c;
    GemmShape shape;
    std::vector<std::string> files;
    bool complex;
    bool single;
};

/// One of the two gets the product.
struct ProductFile {
    std::optional<io::OutputFile> data;
    std::optional<io::ArrayFile> array;
};

/// Where the operands are read to, and how they are multiplied from there.
struct Arrangement {
    Arrangement(const GemmShape& shape, const GemmOptions& options, int ranks, Index usual_block) {
        const Index block = options.block > 0 ? options.block : usual_block;
        if (!options.grid) {
            plan = plan_gemm(shape, ranks, block);
            for (const Role operand : operands) layouts[operand] = plan.layout(operand);
            return;
        }
        const GridShape grid = *options.grid;
        if (Index{grid.rows} * grid.columns != ranks) {
            refuse("--grid {}x{} needs {} ranks, but there are {}", grid.rows, grid.columns,
                   Index{grid.rows} * grid.columns, ranks);
        }
        const Index even = ceil_divide<Index>(std::ranges::min(shape.lengths), 4 * std::max(grid.rows, grid.columns));
        const Index square = options.block > 0 ? options.block : std::clamp<Index>(even, 32, usual_block);
        for (const Role operand : operands) {
            const auto [down, across] = shape.dimensions(operand);
            layouts[operand] = Layout::on_grid(shape.lengths[down], shape.lengths[across], square, grid);
        }
        plan = plan_gemm(shape, layouts, usual_block);
    }

    GemmPlan plan;
    std::array<Layout, 3> layouts;
};

/// A Role is numbered by the dimension, of m, n and k, that its operand lacks.
char letter(Role operand) { return "BAC"[operand]; }

std::string plan_text(const GemmPlan& plan) {
    const auto [m, n, k] = plan.shape.lengths;
    const auto& [m_axis, n_axis, k_axis] = plan.axes;
    std::string text = fmt::format(
        "product      m = {}, n = {}, k = {} on {} rank{}\n"
        "grid         {} x {} x {} along m, n and k, in blocks of {}, {} and {}\n"
        "stays put    {}{}\n"
        "words sent   {:.0f}:",
        m, n, k, plan.ranks(), plan.ranks() == 1 ? "" : "s", m_axis.parts(), n_axis.parts(), k_axis.parts(),
        m_axis.block, n_axis.block, k_axis.block, letter(plan.stationary()),
        k_axis.parts() > 1 ? fmt::format("; k is split {} ways and C is summed", k_axis.parts()) : "", plan.words());
    for (const Role operand : operands) {
        text += fmt::format(" {:.0f} of {}{}", plan.words(operand), letter(operand), operand == operand_c ? "\n" : ",");
    }
    const double bound = least_words(plan.shape, plan.ranks());
    return text + fmt::format("lower bound  {:.0f}{}\n", bound,
                              bound > 0 ? fmt::format("; the plan sends {:.2f} times that", plan.words() / bound) : "");
}

/// The members of a JSON object.
std::string plan_report(const GemmPlan& plan) {
    return fmt::format(
        R"(  "ranks": {},
  "shape": {{"m": {}, "n": {}, "k": {}}},
  "plan": {{"grid": [{}, {}, {}], "stationary": "{}", "words": {:.0f}, "lower_bound": {:.0f}}})",
        plan.ranks(), plan.shape.lengths[0], plan.shape.lengths[1], plan.shape.lengths[2], plan.axes[0].parts(),
        plan.axes[1].parts(), plan.axes[2].parts(), letter(plan.stationary()), plan.words(),
        least_words(plan.shape, plan.ranks()));
}

/// Returns the members of the report.
template <class T>
std::string multiply(const Job& job, const GemmOptions& options, const Inputs& inputs, ProductFile& output) {
    const Context context(job.ranks.handle(), options.device, options.share_gpu);
    const Context host(job.ranks.handle(), DeviceChoice::cpu, false);
    const bool speaks = job.ranks.rank() == 0 && !options.quiet;
    for (const std::string& note : context.notes()) {
        if (speaks) fmt::print("note: {}\n", note);
    }
    HostGemm gemm(context, host, {options.tf32 ? Arithmetic::tf32 : Arithmetic::exact}, options.device_memory);
    const Arrangement arrangement(inputs.shape, options, job.ranks.size(), gemm.block());
    const GemmPlan& plan = arrangement.plan;
    const std::array<Layout, 3>& layouts = arrangement.layouts;
    if (speaks) fmt::print("{}", plan_text(plan));

    job.ranks.agree([&] {
        const io::StoredMatrix result{.location = {job.arguments.text("output"), "/C"},
                                      .rows = plan.shape.lengths[0],
                                      .columns = plan.shape.lengths[1]};
        io::require_memory(static_cast<double>(plan.shape.entries(operand_c)) * sizeof(T) / plan.ranks(), result);
    });
    Stopwatch watch;
    const auto a = io::read_block_cyclic<T>(host, inputs.a, layouts[operand_a]);
    const auto b = io::read_block_cyclic<T>(host, inputs.b, layouts[operand_b]);
    DistributedMatrix<T> c;
    double read = 0;
    std::vector<double> times;
    bool streamed = false;
    const auto sent = [&] { return context.collectives().bytes_sent() + host.collectives().bytes_sent(); };
    Index bytes = 0;
    for (Index run = 0; run < options.repeat; ++run) {
        c = {};
        c = inputs.c ? io::read_block_cyclic<T>(host, *inputs.c, layouts[operand_c])
                     : DistributedMatrix<T>(host, layouts[operand_c]);
        const double reading = job.ranks.max(watch.lap());
        if (run == 0) read = reading;
        const Index before = sent();
        streamed = gemm.run(plan, GemmTask<T>{from_parts<T>(options.alpha.re, options.alpha.im), a.view(), b.view(),
                                              from_parts<T>(options.beta.re, options.beta.im), c.view()});
        bytes = sent() - before;
        times.push_back(job.ranks.max(watch.lap()));
    }
    if (output.array) {
        output.array->write(io::whole_rows(host, c.view()), 2);
        output.array->commit();
    } else {
        io::write_block_cyclic(host, *output.data, "/C", c.view());
        output.data->commit();
    }
    const double write = watch.lap();

    std::ranges::sort(times);
    const double seconds = times[times.size() / 2];
    const double teraflops = (is_complex<T> ? 8 : 2) * plan.shape.multiplications() / seconds / 1e12;
    if (speaks) {
        fmt::print("multiplied   in {:.3g} s on {}{}: {:.3g} TFLOP/s\n", seconds, context.device().description(),
                   streamed ? ", streaming from host memory" : "", teraflops);
    }
    return plan_report(plan) + fmt::format(R"(,
  "device": "{}",
  "streamed": {},
  "teraflops": {},
  "communication": {{"words": {}}},
  "seconds": {{"read": {}, "multiply": {}, "write": {}, "total": {}}})",
                                           context.device_kind(), streamed, teraflops,
                                           job.ranks.sum(bytes) / Index{sizeof(T)}, read, seconds, write,
                                           job.since_start.seconds());
}

ExitStatus gemm(const Job& job) {
    const GemmOptions options(job.arguments);
    const Inputs inputs(job, options);
    std::vector<std::string> taken = inputs.files;
    if (job.arguments.has("config")) taken.push_back(job.arguments.text("config"));
    ProductFile output;
    if (!options.plan_only) {
        const std::string& path = job.arguments.text("output");
        const auto open = [&](auto& file) { file.emplace(job.ranks, path, taken, io::Results{"gemm", {"C"}}); };
        io::names_array_file(path) ? open(output.array) : open(output.data);
        taken.push_back(path);
    }
    std::optional<io::TextOutput> report;
    if (const auto path = job.arguments.optional_text("report")) report.emplace(job.ranks, *path, taken);

    std::string members;
    if (options.plan_only) {
        const Index block = options.device == DeviceChoice::cpu ? cpu::efficient_depth : cuda::efficient_depth;
        const int on_grid = options.grid ? options.grid->rows * options.grid->columns : job.ranks.size();
        const GemmPlan plan = Arrangement(inputs.shape, options, options.ranks.value_or(on_grid), block).plan;
        if (job.ranks.rank() == 0 && !options.quiet) fmt::print("{}", plan_text(plan));
        members = plan_report(plan);
    } else if (inputs.complex) {
        members = (inputs.single ? multiply<ComplexFloat> : multiply<ComplexDouble>)(job, options, inputs, output);
    } else {
        members = (inputs.single ? multiply<float> : multiply<double>)(job, options, inputs, output);
    }
    if (report) report->commit("{\n" + members + "\n}\n");
    return done;
}

}  // namespace

Command gemm_command() {
    const std::vector<Flag> flags = with_input_flags(GemmOptions::flags());
    return {"gemm",
            "Multiply dense matrices: alpha op(A) op(B) + beta C.",
            {"A", "B"},
            flags,
            "mpirun -n 4 krylith gemm in.h5:/A in.h5:/B -o product.h5\n"
            "krylith gemm in.h5:/A in.h5:/A --op-a c --add in.h5:/C --beta -1 -o gram.h5\n"
            "krylith gemm in.h5:/A in.h5:/B --plan --ranks 64\n",
            gemm};
}

}  // namespace krylith::app
