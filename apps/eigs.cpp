#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "commands.hpp"
#include "inputs.hpp"
#include "krylov_run.hpp"
#include "options/option_spec.hpp"
#include "outputs.hpp"
#include "progress_line.hpp"
#include "solver_flags.hpp"
#include "strategy/eigenpairs.hpp"

namespace krylith::app {
namespace {

using Json = nlohmann::ordered_json;

constexpr Index usual_count = 6;

struct Request {
    Options options;
    int count;
    std::string which;
};

void print_summary(const Json& report, const EigenReport& found, bool hermitian) {
    const auto text = [&](const char* key) { return report[key].get<std::string>(); };
    fmt::print("matrix   {} rows, {} nonzeros, on {} rank(s) ({}, partition: {})\n", report["rows"].get<Index>(),
               report["nonzeros"].get<Index>(), report["ranks"].get<int>(), text("device"), text("partition"));
    fmt::print("method   {}({}), {} basis, {}\n", text("method"), report["restart"].get<int>(), text("basis"),
               text("which"));
    for (const auto& note : report["notes"]) fmt::print("note     {}\n", note.get<std::string>());
    for (std::size_t j = 0; j < found.values.size(); ++j) {
        const std::complex<double> value = found.values[j];
        fmt::print("{:<8}{: .12e}{}   residual {:.1e}\n", j + 1, value.real(),
                   hermitian ? "" : fmt::format(" {:+.12e}i", value.imag()), found.residuals[j]);
    }
    const Json& seconds = report["seconds"];
    fmt::print("time     set-up {}, solve {}; {} in all\n", duration(seconds["setup"]), duration(seconds["solve"]),
               duration(seconds["total"]));
    fmt::print("result   {} {} iterations, relative residual {:.2e}\n",
               found.converged ? "converged in" : "NOT CONVERGED after", found.iterations, found.relative_residual);
    std::fflush(stdout);
}

void write_values(io::OutputFile& file, const EigenReport& found, bool hermitian) {
    std::vector<double> real_parts;
    std::vector<ComplexDouble> values;
    for (const std::complex<double> value : found.values) {
        real_parts.push_back(value.real());
        values.emplace_back(value.real(), value.imag());
    }
    if (hermitian) {
        file.write_small<double>("/eigenvalues", real_parts, {std::ssize(values)});
    } else {
        file.write_small<ComplexDouble>("/eigenvalues", values, {std::ssize(values)});
    }
    file.write_outcome("/eigenvalues",
                       {found.converged, found.reason, found.relative_residual, found.settings.get("transpose")});
}

Json describe(const EigenReport& found, const std::string& which) {
    Json pairs = Json::array();
    for (std::size_t j = 0; j < found.values.size(); ++j) {
        pairs.push_back({{"real", found.values[j].real()},
                         {"imaginary", found.values[j].imag()},
                         {"residual", found.residuals[j]}});
    }
    return {{"converged", found.converged},
            {"reason", found.reason},
            {"iterations", found.iterations},
            {"relative_residual", found.relative_residual},
            {"eigenvalues", pairs},
            {"which", which},
            {"transpose", found.settings.get("transpose")},
            {"method", found.method},
            {"restart", std::stoi(found.settings.get("restart"))},
            {"basis", found.basis}};
}

template <class T>
ExitStatus find(const Job& job, const Request& request, const io::StoredMatrix& matrix, Outputs& outputs) {
    const bool speaks = job.ranks.rank() == 0 && !job.arguments.has("quiet");
    const auto restart = parse_number(request.options.get("restart"));
    KrylovRun<T> run(job, request.options, matrix, restart ? static_cast<Index>(*restart) : request.count);
    auto& solver = run.solver();
    EigenReport found;
    DenseBlock<double> real_vectors;
    DenseBlock<ComplexDouble> complex_vectors;
    const auto solve_with = [&]<class V>(DenseBlock<V>& vectors) {
        vectors = run.template block<V>(request.count);
        return solver.solve(request.count, request.which, as_public(vectors.values));
    };
    run.repeat([&](bool last) {
        ProgressLine line(1);
        if (speaks) solver.observe([&](const Status& status) { line.show(status); });
        found = !last || !outputs.data                 ? solver.solve(request.count, request.which)
                : solver.hermitian() && !is_complex<T> ? solve_with(real_vectors)
                                                       : solve_with(complex_vectors);
        return found.seconds;
    });

    const bool hermitian = solver.hermitian();
    if (outputs.data) {
        write_values(*outputs.data, found, hermitian);
        real_vectors.columns > 0 ? outputs.data->write_rows("/eigenvectors", real_vectors, 2)
                                 : outputs.data->write_rows("/eigenvectors", complex_vectors, 2);
    }
    const Json report = run.conclude(outputs, describe(found, request.which), found);
    if (speaks) print_summary(report, found, hermitian);
    if (found.converged) return done;
    if (job.ranks.rank() == 0) fmt::print(stderr, "krylith: not converged: {}\n", found.diagnosis);
    return not_converged;
}

ExitStatus eigs(const Job& job) {
    const Options options = agreed_options(job);
    const std::string which = job.arguments.optional_text("which").value_or("largest-magnitude");
    // Both refuse a bad value before any work.
    if (job.arguments.has("which")) which_from(which, job.arguments.label("which"));
    repeat_count(job.arguments);
    const io::StoredMatrix matrix = find_square_matrix(job, "MATRIX");
    const Index count = job.arguments.integer("count", 1, most_eigenpairs, std::min(usual_count, matrix.rows));
    const Request request{options, static_cast<int>(count), which};
    Outputs outputs(job, {"MATRIX"}, {"eigs", {"eigenvalues", "eigenvectors"}, {"partition"}});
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
              "converged means |A x - lambda x| <= max(rtol |lambda|, atol), up to rounding (default 1e-8)"},
             {"max-iterations", "NUMBER", "the most steps of the basis, over all cycles (default 10000)"},
             {"restart", "N", "the steps of the subspace, from K + 5 to 1000; auto takes 2 K + 20, or at least 40"}},
            {"atol", "transpose", "device", "share-gpu", "partition", "basis", "block-steps", "window",
             "matrix-powers"}),
        "mpirun -n 4 krylith eigs matrix.h5 --count 10 -o modes.h5\n"
        "krylith eigs jacobian.mtx --count 4 --which largest-real --restart 80 --report stability.json\n",
        eigs};
}

}  // namespace krylith::app
