#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "commands.hpp"
#include "core/errors.hpp"
#include "matrix_input.hpp"
#include "progress_line.hpp"
#include "solver/eigensolver.hpp"
#include "solver_flags.hpp"

namespace krylith::app {
namespace {

using Json = nlohmann::ordered_json;

constexpr Index usual_count = 6;
constexpr Index largest_count = 500;

/// In the order of the enumeration.
constexpr std::array<std::string_view, 6> which_words{"largest-magnitude", "smallest-magnitude", "largest-real",
                                                      "smallest-real",     "largest-imaginary",  "smallest-imaginary"};

std::string which_choices() { return fmt::format("{}", fmt::join(which_words, ", ")); }

struct Request {
    Settings settings;
    int count;
    Which which;
    int repeats;
};

Which which_from(const Arguments& arguments) {
    if (!arguments.has("which")) return Which::largest_magnitude;
    const std::string& word = arguments.text("which");
    const auto found = std::find(which_words.begin(), which_words.end(), word);
    if (found == which_words.end())
        refuse("{} is '{}', but it takes {}", arguments.label("which"), word, which_choices());
    return static_cast<Which>(found - which_words.begin());
}

/// Estimates the time left in the present stage, be it converging or searching, from the rate since it began.
class CycleProgress {
public:
    void operator()(Index steps, double residual, double goal) {
        if (residual > first_residual_) {
            first_residual_ = residual;
            since_first_.lap();
        }
        const double gained = std::log(first_residual_ / residual);
        const double left = gained > 0 ? since_first_.seconds() * std::log(residual / goal) / gained : HUGE_VAL;
        line_.show({.iterations = steps, .relative_residual = residual, .seconds_left = residual > goal ? left : 0});
        if (residual <= goal) first_residual_ = 0;
    }

private:
    ProgressLine line_{1};
    Stopwatch since_first_;
    double first_residual_ = 0;
};

const char* reason_for(EigenOutcome outcome) {
    if (outcome == EigenOutcome::converged) return "converged";
    return outcome == EigenOutcome::stagnation ? "stagnation" : "iteration_limit";
}

std::string advice(const EigenSolution& found, Which which) {
    if (found.outcome == EigenOutcome::stagnation) {
        return fmt::format(
            "the residual stopped falling at {:.1e}; --rtol is below what double precision can reach here",
            found.relative_residual);
    }
    if (found.outcome == EigenOutcome::step_limit_in_search) {
        return "these are eigenpairs, but the iteration limit ended the search for further copies of their "
               "eigenvalues; "
               "raise --max-iterations";
    }
    return fmt::format("the iteration limit was reached; raise --max-iterations or --restart{}",
                       which == Which::smallest_magnitude || which == Which::smallest_imaginary
                           ? " (eigenvalues inside the spectrum converge slowly, or not at all)"
                           : "");
}

void print_summary(const Json& report, const EigenSolution& found, bool hermitian) {
    const auto text = [&](const char* key) { return report[key].get<std::string>(); };
    fmt::print("matrix   {} rows, {} nonzeros, on {} rank(s) ({}, partition: {})\n", report["rows"].get<Index>(),
               report["nonzeros"].get<Index>(), report["ranks"].get<int>(), text("device"), text("partition"));
    fmt::print("method   {}({}), {} basis, {}\n", text("method"), report["restart"].get<int>(), text("basis"),
               text("which"));
    for (const auto& note : report["notes"]) fmt::print("note     {}\n", note.get<std::string>());
    for (std::size_t j = 0; j < found.values.size(); ++j) {
        const ComplexDouble value = found.values[j];
        fmt::print("{:<8}{: .12e}{}   residual {:.1e}\n", j + 1, value.re,
                   hermitian ? "" : fmt::format(" {:+.12e}i", value.im), found.residuals[j]);
    }
    const Json& seconds = report["seconds"];
    fmt::print("time     set-up {}, solve {}; {} in all\n", duration(seconds["setup"]), duration(seconds["solve"]),
               duration(seconds["total"]));
    fmt::print("result   {} {} iterations, relative residual {:.2e}\n",
               found.outcome == EigenOutcome::converged ? "converged in" : "NOT CONVERGED after", found.steps,
               found.relative_residual);
    std::fflush(stdout);
}

void write_pairs(io::OutputFile& file, const EigenSolution& found, bool hermitian) {
    const std::vector<Index> shape{std::ssize(found.values)};
    if (hermitian) {
        std::vector<double> values;
        for (const ComplexDouble value : found.values) values.push_back(value.re);
        file.write_small<double>("/eigenvalues", values, shape);
    } else {
        file.write_small<ComplexDouble>("/eigenvalues", found.values, shape);
    }
    if (found.real_vectors.columns > 0) {
        file.write_rows("/eigenvectors", found.real_vectors, 2);
    } else {
        file.write_rows("/eigenvectors", found.complex_vectors, 2);
    }
}

Json describe(const EigenTask& task, const EigenSolution& found) {
    Json pairs = Json::array();
    for (int j = 0; j < task.count; ++j) {
        pairs.push_back(
            {{"real", found.values[j].re}, {"imaginary", found.values[j].im}, {"residual", found.residuals[j]}});
    }
    return {{"converged", found.outcome == EigenOutcome::converged},
            {"reason", reason_for(found.outcome)},
            {"iterations", found.steps},
            {"relative_residual", found.relative_residual},
            {"eigenvalues", pairs},
            {"which", which_words[static_cast<int>(task.which)]},
            {"method", task.hermitian ? "lanczos" : "krylov-schur"},
            {"restart", task.size},
            {"basis", word_for("basis", task.basis.kind)},
            {"precision", "double"}};
}

template <class T>
ExitStatus find(const Job& job, const Request& request, const io::StoredMatrix& matrix, Outputs& outputs) {
    const Settings& settings = request.settings;
    const bool speaks = job.ranks.rank() == 0 && !job.arguments.has("quiet");
    const Context context(job.ranks.handle(), settings.device, settings.share_gpu);
    Stopwatch watch;
    MatrixInput<T> input(context, matrix);
    const RowRange rows = input.range();
    const auto owners = read_owners(job, rows.global, rows.first, rows.count);
    const double read_seconds = job.ranks.max(watch.lap());

    std::optional<System<T>> system;
    EigenTask task;
    EigenSolution found;
    std::vector<double> upload;
    std::vector<double> setup;
    std::vector<double> solve;
    for (int run = 1; run <= request.repeats; ++run) {
        system.reset();
        watch.lap();
        system.emplace(input.build([&] { upload.push_back(job.ranks.max(watch.lap())); }));
        if (owners) system->move_rows(*owners);
        if (settings.partition == PartitionKind::hypergraph) system->move_rows_by_hypergraph();
        task = plan_eigensolve(*system, settings, request.count, request.which);
        setup.push_back(job.ranks.max(watch.lap()));

        CycleProgress progress;
        EigenTask watched = task;
        if (speaks) watched.progress = std::ref(progress);
        found = find_eigenpairs(*system, watched, outputs.data && run == request.repeats);
        solve.push_back(found.solve_seconds);
    }

    if (outputs.data) {
        write_pairs(*outputs.data, found, task.hermitian);
        if (system->partition() != "rows") outputs.write_owners(system->owners(), rows.global, rows.first);
        outputs.data->commit();
    }
    std::vector<std::string> notes = context.notes();
    notes.insert(notes.end(), found.notes.begin(), found.notes.end());
    Json report = describe(task, found);
    report.update({{"partition", system->partition()},
                   {"device", context.device_kind()},
                   {"ranks", job.ranks.size()},
                   {"rows", rows.global},
                   {"nonzeros", job.ranks.sum(system->matrix().cost().entries)},
                   {"seconds",
                    {{"read", read_seconds},
                     {"upload", median(upload)},
                     {"setup", median(setup)},
                     {"solve", median(solve)},
                     {"write", job.ranks.max(watch.lap()) - found.solve_seconds},
                     {"total", job.since_start.seconds()}}},
                   {"communication",
                    {{"reductions", found.messages.reductions},
                     {"halo_exchanges", found.messages.halo_exchanges},
                     {"halo_values", job.ranks.sum(system->matrix().cost().ghosts)}}},
                   {"notes", notes}});
    outputs.write_report(report);
    if (speaks) print_summary(report, found, task.hermitian);
    if (found.outcome == EigenOutcome::converged) return done;
    if (job.ranks.rank() == 0) fmt::print(stderr, "krylith: not converged: {}\n", advice(found, task.which));
    return not_converged;
}

ExitStatus eigs(const Job& job) {
    const Settings settings(options_from(job.arguments));
    const Which which = which_from(job.arguments);
    const io::StoredMatrix matrix = find_square_matrix(job, "MATRIX");
    const Index count = job.arguments.integer("count", 1, largest_count, std::min(usual_count, matrix.rows));
    const Request request{settings, static_cast<int>(count), which, repeat_count(job.arguments)};
    Outputs outputs(job, {"MATRIX"});
    return matrix.complex ? find<ComplexDouble>(job, request, matrix, outputs)
                          : find<double>(job, request, matrix, outputs);
}

}  // namespace

Command eigs_command() {
    return {
        "eigs",
        "Find a few eigenvalues of A and their eigenvectors.",
        {"MATRIX"},
        with_common_flags(
            {{"count", "K", "how many, at most 500 (default 6)"},
             {"which", "NAME", which_choices() + " (default the first)"},
             {"output,o", "FILE", "the HDF5 file that gets /eigenvalues and /eigenvectors"},
             {"rtol", "NUMBER",
              "converged means |A x - lambda x| <= max(rtol max(|lambda|, 1e-4 |A|), atol) (default 1e-8)"},
             {"max-iterations", "NUMBER", "the most steps of the basis, over all cycles (default 10000)"},
             {"restart", "N", "the steps of the subspace, from K + 5 to 1000; auto takes 2 K + 20, or at least 40"}},
            {"atol", "device", "share-gpu", "partition", "basis", "block-steps", "window", "matrix-powers"}),
        "mpirun -n 4 krylith eigs matrix.h5 --count 10 -o modes.h5\n"
        "krylith eigs jacobian.mtx --count 4 --which largest-real --restart 80 --report stability.json\n",
        eigs};
}

}  // namespace krylith::app
