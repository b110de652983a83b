#include <krylith/krylith.hpp>
#include <limits>
#include <nlohmann/json.hpp>

#include "commands.hpp"
#include "core/errors.hpp"
#include "dense_input.hpp"
#include "precond/direct/sparse_lu.hpp"
#include "progress_line.hpp"
#include "solve_report.hpp"
#include "solver/dense_engine.hpp"
#include "solver_flags.hpp"

namespace krylith::app {
namespace {

/// The library's type for a scalar, and an array seen as one of it.
template <class T>
using Public = std::conditional_t<is_complex<T>, std::complex<double>, double>;

template <class T>
std::span<Public<T>> as_public(HostArray<T>& values) {
    return {reinterpret_cast<Public<T>*>(values.data()), values.size()};
}

struct StoredSystem {
    io::StoredMatrix a;
    std::optional<io::StoredMatrix> b;
    std::optional<io::StoredMatrix> guess;
    std::optional<io::StoredMatrix> null_space;
    std::optional<io::StoredMatrix> near_null;

    [[nodiscard]] bool complex() const {
        const auto is = [](const std::optional<io::StoredMatrix>& part) { return part && part->complex; };
        return a.complex || is(b) || is(guess) || is(null_space) || is(near_null);
    }
};

/// Without columns if the user named none.
template <class T>
DenseBlock<T> read_known(const Job& job, const std::optional<io::StoredMatrix>& stored, const DenseBlock<T>& b) {
    constexpr Index most = 1000;
    if (!stored) return {};
    DenseBlock<T> vectors = io::read_rows<T>(job.ranks, *stored, b.first_row, b.rows);
    if (vectors.columns > most)
        refuse("{} has {} columns, and the limit is {}", stored->location.name(), vectors.columns, most);
    return vectors;
}

/// The options that name a file, for --save-config.
std::map<std::string, std::string> named_files(const Job& job, const StoredSystem& stored, const Report& report) {
    std::map<std::string, std::string> files;
    if (report.partition == "given") files["partition"] = job.arguments.text("partition");
    if (stored.null_space) files["null-space"] = job.arguments.text("null-space");
    if (stored.near_null) files["near-null"] = job.arguments.text("near-null");
    return files;
}

template <class T>
DenseBlock<T> read_guess(const Job& job, const StoredSystem& stored, const DenseBlock<T>& b) {
    if (b.columns > std::numeric_limits<int>::max()) refuse("{} right-hand sides are too many", b.columns);
    if (!stored.guess) {
        DenseBlock<T> zeros{b.global_rows, b.first_row, b.rows, b.columns, {}};
        job.ranks.agree([&] { zeros.values.assign(b.values.size(), T{0}); });
        return zeros;
    }
    DenseBlock<T> guess = io::read_rows<T>(job.ranks, *stored.guess, b.first_row, b.rows);
    if (guess.columns != b.columns) {
        refuse("{} has {} columns, but the right-hand side has {}", stored.guess->location.name(), guess.columns,
               b.columns);
    }
    return guess;
}

/// Runs `solve_from` on the guess as often as --repeat says. The report is the last one's, with median times.
template <class T, class Solve>
Report repeat_solve(const Job& job, DenseBlock<T>& x, const Solve& solve_from) {
    const int repeats = repeat_count(job.arguments);
    const HostArray<T> guess = repeats > 1 ? x.values : HostArray<T>();
    std::vector<double> upload;
    std::vector<double> setup;
    std::vector<double> solve;
    Report report;
    for (int run = 0; run < repeats; ++run) {
        if (run > 0) x.values = guess;
        report = solve_from(x);
        upload.push_back(report.seconds.upload);
        setup.push_back(report.seconds.setup);
        solve.push_back(report.seconds.solve);
    }
    report.seconds = {median(upload), median(setup), median(solve), report.seconds.download};
    return report;
}

/// Writes x, the report and the config, and prints the summary.
template <class T>
ExitStatus conclude(const Job& job, const StoredSystem& stored, const DenseBlock<T>& x, const Report& report,
                    double read_seconds, Outputs& outputs) {
    const Stopwatch watch;
    if (outputs.data) {
        outputs.data->write_rows("/x", x, stored.b && !stored.b->stored_as_row ? stored.b->dimensions : 1);
        outputs.data->write_small<double>("/residual_history", report.residual_history,
                                          {std::ssize(report.residual_history)});
        outputs.data->commit();
    }
    const CommandSeconds seconds{job.ranks.max(read_seconds), report.seconds.download + job.ranks.max(watch.seconds()),
                                 job.ranks.max(job.since_start.seconds())};
    outputs.write_report(to_json(report, seconds));
    if (outputs.config) outputs.config->commit(config_text(report, named_files(job, stored, report)));
    if (job.ranks.rank() == 0) {
        if (!job.arguments.has("quiet")) fmt::print("{}", summary(report, seconds));
        std::fflush(stdout);
        if (!report.converged) fmt::print(stderr, "krylith: not converged: {}\n", advice(report));
    }
    return report.converged ? done : not_converged;
}

template <class T>
ExitStatus solve_sparse(const Job& job, const Options& options, const StoredSystem& stored, Outputs& outputs) {
    Solver<Public<T>> solver(job.ranks.handle(), options);

    const Stopwatch watch;
    CsrBlock<T> a = io::read_sparse<T>(job.ranks, stored.a);
    DenseBlock<T> b = read_right_hand_side<T>(job, stored.b, a.global_rows, a.first_row, a.rows());
    DenseBlock<T> x = read_guess(job, stored, b);
    const std::vector<int> owners = read_owners(job, a.global_rows, a.first_row, a.rows()).value_or(std::vector<int>());
    {
        DenseBlock<T> null_space = read_known(job, stored.null_space, b);
        DenseBlock<T> near_null = read_known(job, stored.near_null, b);
        solver.set_null_space(as_public(null_space.values), static_cast<int>(null_space.columns));
        solver.set_near_null(as_public(near_null.values), static_cast<int>(near_null.columns));
    }
    const double read_seconds = watch.seconds();

    const auto columns = static_cast<int>(b.columns);
    const bool shows_progress = job.ranks.rank() == 0 && !job.arguments.has("quiet");
    const Report report = repeat_solve(job, x, [&](DenseBlock<T>& guess) {
        solver.setup({a.offsets, a.columns, as_public(a.values)}, owners);
        if (repeat_count(job.arguments) == 1) a = {};
        ProgressLine line(columns);
        solver.observe([&](const Status& status) {
            if (shows_progress) line.show(status);
        });
        return solver.solve(as_public(b.values), as_public(guess.values), columns);
    });
    if (outputs.data && report.partition != "rows") outputs.write_owners(solver.owners(), x.global_rows, x.first_row);
    return conclude(job, stored, x, report, read_seconds, outputs);
}

template <class T>
ExitStatus solve_dense(const Job& job, const Options& options, const StoredSystem& stored, Outputs& outputs) {
    const Settings settings(options);
    const Context context(job.ranks.handle(), settings.device, settings.share_gpu);

    Stopwatch watch;
    DenseInput<T> a(context, stored.a);
    const DenseBlock<T> b = read_right_hand_side<T>(job, stored.b, stored.a.rows, a.range().first, a.range().count);
    DenseBlock<T> x = read_guess(job, stored, b);
    const double read_seconds = watch.lap();

    const auto columns = static_cast<int>(b.columns);
    const Report report = repeat_solve(job, x, [&](DenseBlock<T>& guess) {
        watch.lap();
        auto matrix = a.upload(repeat_count(job.arguments) > 1);
        const double upload_seconds = job.ranks.max(watch.lap());
        DenseEngine<T> engine(std::move(matrix), settings);
        const double setup_seconds = job.ranks.max(watch.lap());
        ProgressLine line(columns);
        Report result = engine.solve(b.values.data(), guess.values.data(), columns, [&](const Status& status) {
            if (job.ranks.rank() == 0 && !job.arguments.has("quiet")) line.show(status);
        });
        result.seconds.upload += upload_seconds;
        result.seconds.setup = setup_seconds;
        return result;
    });
    return conclude(job, stored, x, report, read_seconds, outputs);
}

ExitStatus solve(const Job& job) {
    const Options options = options_from(job.arguments);
    repeat_count(job.arguments);  // refuses a bad one before any work
    StoredSystem stored{find_square_matrix(job, "SYSTEM"), {}, {}, {}, {}};
    stored.b = find_right_hand_side(job, stored.a);
    if (const auto guess = job.arguments.optional_text("x0")) {
        stored.guess = io::find_vectors(job.ranks, io::Location::parse(*guess), "/x", stored.a.rows);
    }
    if (const auto file = named_file(job.arguments, "null-space")) {
        stored.null_space = io::find_vectors(job.ranks, *file, "/null_space", stored.a.rows);
    }
    if (const auto file = job.arguments.optional_text("near-null")) {
        stored.near_null = io::find_vectors(job.ranks, io::Location::parse(*file), "/near_null", stored.a.rows);
    }
    Outputs outputs(job, {"SYSTEM"});
    const bool complex = stored.complex();
    if (!stored.a.sparse || (options.get("method") == "lu" && !sparse_lu_available())) {
        if (stored.null_space || options.get("null-space") != "auto") refuse("--null-space needs a sparse matrix");
        return (complex ? solve_dense<ComplexDouble> : solve_dense<double>)(job, options, stored, outputs);
    }
    return complex ? solve_sparse<ComplexDouble>(job, options, stored, outputs)
                   : solve_sparse<double>(job, options, stored, outputs);
}

}  // namespace

Command solve_command() {
    return {"solve",
            "Solve A x = b. SYSTEM is FILE or FILE:/PATH, in HDF5 or Matrix Market.",
            {"SYSTEM"},
            with_common_flags(
                {{"output,o", "FILE", "the HDF5 file that gets /x and /residual_history"},
                 {"rhs", "B", "FILE, FILE:/PATH or 'ones' (default: /b beside the matrix)"},
                 {"x0", "X", "the initial guess: FILE (its /x) or FILE:/PATH (default: zero)"},
                 {"near-null", "FILE:/PATH", "vectors that A nearly annihilates, such as rigid motions, for amg"},
                 {"save-config", "FILE", "write the settings that ran, for --config to repeat"}}),
            "mpirun -n 4 krylith solve system.h5 -o x.h5\n"
            "krylith solve matrix.mtx.gz --rhs ones --rtol 1e-10 -o x.h5 --report run.json\n"
            "krylith solve model.h5:/stiffness --rhs loads.h5:/wind --x0 x.h5 -o x2.h5\n"
            "krylith solve system.h5 --save-config tuned.conf && krylith solve system.h5 --config tuned.conf\n",
            solve};
}

}  // namespace krylith::app
