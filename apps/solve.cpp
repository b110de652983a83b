#include <csignal>
#include <krylith/solver.hpp>
#include <limits>
#include <nlohmann/json.hpp>

#include "commands.hpp"
#include "core/errors.hpp"
#include "hints_input.hpp"
#include "matrix_input.hpp"
#include "outputs.hpp"
#include "precond/direct/factors.hpp"
#include "progress_line.hpp"
#include "solve_report.hpp"
#include "stop_signals.hpp"

namespace krylith::app {
namespace {

struct StoredSystem {
    io::StoredMatrix a;
    std::optional<io::StoredMatrix> b;
    std::optional<io::StoredMatrix> guess;
    std::optional<io::StoredMatrix> null_space;
    std::optional<io::StoredMatrix> preconditioner;
    StoredHints hints;

    [[nodiscard]] bool complex() const {
        const auto is = [](const std::optional<io::StoredMatrix>& part) { return part && part->complex; };
        return a.complex || is(b) || is(guess) || is(null_space) || hints.complex() || is(preconditioner);
    }
};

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

/// One `krylith solve`, from reading to writing. All is collective.
template <class T>
class Solve {
public:
    Solve(const Job& job, const Options& options, const StoredSystem& stored, Outputs& outputs)
        : job_(job),
          stored_(stored),
          outputs_(outputs),
          recycle_(options.get("recycle")),
          solver_(job.ranks.handle(), Options(options).set("keep-checkpoint", "true").set("recycle", "off")) {
        solver_.count_time_from(job.since_start.start());
        solver_.interrupt_when(caught_signal);
    }

    ExitStatus run(bool dense) {
        const Stopwatch reading;
        SystemSize size = size_of(stored_.a, dense);
        size.right_hand_sides = stored_.b ? stored_.b->columns : 1;
        solver_.require_fit(size);
        MatrixInput<T> a(job_, stored_.a, dense ? std::optional(solver_.dense_layout(size.rows)) : std::nullopt);
        b_ = read_right_hand_side<T>(job_, stored_.b, size.rows, a.range().first, a.range().count);
        x_ = read_guess(job_, stored_, b_);
        read_hints();
        if (!dense) {  // a header may count one triangle only
            size.nonzeros = job_.ranks.sum(a.entries());
            size.bytes_held = a.entries() * (sizeof(T) + sizeof(Index)) + 2 * b_.values.size() * sizeof(T);
            solver_.require_fit(size);
        }
        read_seconds_ = reading.seconds();

        const Report report = repeat(a);
        if (report.partition != "rows" && writes_x(report))
            outputs_.write_owners(solver_.owners(), x_.global_rows, x_.first_row);
        return conclude(report);
    }

private:
    void read_hints() {
        const RowRange rows{b_.first_row, b_.rows, b_.global_rows};
        const DenseBlock<T> null_space = read_known<T>(job_, stored_.null_space, rows);
        solver_.set_null_space(as_public(null_space.values), static_cast<int>(null_space.columns));
        stored_.hints.give<T>(job_, rows, solver_);
        if (!stored_.preconditioner) return;
        const CsrBlock<T> other = read_beside<T>(job_, *stored_.preconditioner, b_.rows);
        solver_.set_preconditioner_matrix(
            CsrRows<PublicScalar<T>>{other.offsets, other.columns, as_public(other.values)});
    }

    Report solve_once() {
        const auto columns = static_cast<int>(b_.columns);
        ProgressLine line(columns);
        if (job_.ranks.rank() == 0 && !job_.arguments.has("quiet"))
            solver_.observe([&](const Status& status) { line.show(status); });
        if (job_.arguments.has("checkpoint")) catch_signal(SIGTERM);  // until now there was nothing to save
        return solver_.solve(as_public(b_.values), as_public(x_.values), columns);
    }

    /// Sets up and solves from the guess as often as --repeat says. The report is the last one's, with median times.
    Report repeat(MatrixInput<T>& a) {
        const int repeats = repeat_count(job_.arguments);
        const HostArray<T> guess = repeats > 1 ? x_.values : HostArray<T>();
        std::vector<Report::Seconds> times;
        Report report;
        for (int round = 0; round < repeats && report.reason != "stopped"; ++round) {
            if (round > 0) x_.values = guess;
            a.set_up(solver_, round + 1 < repeats);
            report = solve_once();
            times.push_back(report.seconds);
        }
        report.seconds = medians(times);
        report.settings.set("recycle", recycle_);  // a saved file may serve a time loop
        return report;
    }

    /// A checkpoint holds x in place of the output.
    [[nodiscard]] bool writes_x(const Report& report) const { return outputs_.data && !report.checkpointed; }

    /// Writes x, the report and the config, and prints the summary. The checkpoint goes only once they are safe.
    ExitStatus conclude(const Report& report) {
        const Communicator& ranks = job_.ranks;
        const Stopwatch watch;
        const io::Outcome outcome{report.converged, report.reason, report.relative_residual,
                                  report.settings.get("transpose")};
        const int dimensions = stored_.b && !stored_.b->stored_as_row ? stored_.b->dimensions : 1;
        if (outputs_.array && !report.checkpointed) {
            outputs_.array->write(x_, dimensions, outcome);
            outputs_.array->commit();
        }
        if (writes_x(report)) {
            outputs_.data->write_rows("/x", x_, dimensions);
            outputs_.data->template write_small<double>("/residual_history", report.residual_history,
                                                        {std::ssize(report.residual_history)});
            outputs_.data->write_outcome("/x", outcome);
            outputs_.data->commit();
        }
        const CommandSeconds seconds{ranks.max(read_seconds_), report.seconds.download + ranks.max(watch.seconds()),
                                     ranks.max(job_.since_start.seconds())};
        outputs_.write_report(to_json(report, seconds));
        if (outputs_.config && !report.checkpointed)
            outputs_.config->commit(config_text("solve", report, named_files(job_, report)));
        if (report.converged && !job_.arguments.has("keep-checkpoint")) solver_.remove_checkpoint();
        if (ranks.rank() == 0) {
            if (!job_.arguments.has("quiet")) fmt::print("{}", summary(report, seconds));
            std::fflush(stdout);
            if (!report.converged)
                fmt::print(stderr, "krylith: {}: {}\n", report.checkpointed ? "stopped" : "not converged",
                           report.diagnosis);
        }
        return report.converged ? done : report.checkpointed ? checkpointed : not_converged;
    }

    const Job& job_;
    const StoredSystem& stored_;
    Outputs& outputs_;
    std::string recycle_;  ///< as named; the command has no later solve that could learn
    Solver<PublicScalar<T>> solver_;
    DenseBlock<T> b_;
    DenseBlock<T> x_;
    double read_seconds_ = 0;
};

ExitStatus solve(const Job& job) {
    const Options options = agreed_options(job);
    if (repeat_count(job.arguments) > 1 && (job.arguments.has("checkpoint") || job.arguments.has("time-limit")))
        refuse("--repeat times whole solves, so it does not go with --checkpoint or --time-limit");
    const io::StoredMatrix a = find_square_matrix(job, "SYSTEM");
    StoredSystem stored{
        a, find_right_hand_side(job, a), find_optional_vectors(job, "x0", "/x", a.rows), {}, {}, {job, a.rows}};
    if (const auto file = named_file(job.arguments, "null-space")) {
        stored.null_space = find_named_vectors(job, *file, "/null_space", stored.a.rows);
    }
    if (job.arguments.has("precond-matrix")) {
        stored.preconditioner = find_square_matrix(job, "precond-matrix");
        if (stored.preconditioner->rows != stored.a.rows)
            refuse("--precond-matrix has {} rows, but the system has {}", stored.preconditioner->rows, stored.a.rows);
    }
    Outputs outputs(job, {"SYSTEM"}, {"solve", {"x", "residual_history"}, {"partition"}});
    const bool dense = !stored.a.sparse || (options.get("method") == "lu" && !has_mumps() && !with_cuda);
    const auto run = [&]<class T>(T /*scalar*/) { return Solve<T>(job, options, stored, outputs).run(dense); };
    return stored.complex() ? run(ComplexDouble{}) : run(double{});
}

}  // namespace

Command solve_command() {
    std::vector<Flag> flags{
        {"output,o", "FILE", "the HDF5 file that gets /x and /residual_history, or NAME.npy, .mtx, .txt or .csv for x"},
        {"rhs", "B", "FILE, FILE:/PATH or 'ones' (default: /b beside the matrix)"},
        {"x0", "X", "the initial guess: FILE (its /x) or FILE:/PATH (default: zero)"},
        {"precond-matrix", "FILE:/PATH", "build the preconditioner from this matrix"},
        {"save-config", "FILE", "write the settings that ran, for --config to repeat"}};
    return {
        "solve",
        "Solve A x = b. SYSTEM is FILE or FILE:/PATH, in HDF5, Matrix Market, NumPy, MATLAB, PETSc, CSV and more.",
        {"SYSTEM"},
        with_common_flags(with_hint_flags(std::move(flags))),
        "mpirun -n 4 krylith solve system.h5 -o x.h5\n"
        "krylith solve matrix.mtx.gz --rhs ones --rtol 1e-10 -o x.h5 --report run.json\n"
        "krylith solve A.npz --rhs b.npy -o x.npy\n"
        "krylith solve model.h5:/stiffness --rhs loads.h5:/wind --x0 x.h5 -o x2.h5\n"
        "krylith solve system.h5 --precond solver --inner.precond amg --inner.max-iterations 4\n"
        "krylith solve flow.h5 --precond fields --fields flow.h5:/fields --field0.precond amg --field1.precond ilu\n"
        "krylith solve coil.h5 --gradient coil.h5:/hints/gradient --coordinates coil.h5:/hints/coordinates\n"
        "krylith solve jacobian.h5 --transpose t --rhs gradient.h5:/g -o adjoint.h5\n"
        "srun krylith solve system.h5 -o x.h5 --checkpoint x.checkpoint --time-limit 4:00:00\n"
        "krylith solve system.h5 --save-config tuned.conf && krylith solve system.h5 --config tuned.conf\n",
        solve};
}

}  // namespace krylith::app
