#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "api/wanted_pairs.hpp"
#include "commands.hpp"
#include "eigs_report.hpp"
#include "hints_input.hpp"
#include "krylov_run.hpp"
#include "mass_input.hpp"
#include "progress_line.hpp"
#include "solve/option_table.hpp"
#include "stop_signals.hpp"

namespace krylith::app {
namespace {

constexpr Index usual_count = 6;

/// Options that mean nothing to an eigensolver, and those that have other words in its help.
constexpr std::array<std::string_view, 9> of_linear_solves{
    "method",     "precision",           "cg-form",         "trials", "null-space",
    "checkpoint", "checkpoint-interval", "keep-checkpoint", "recycle"};
constexpr std::array<std::string_view, 5> described_here{"rtol", "atol", "max-iterations", "restart", "working-ranks"};

struct Request {
    Options options;
    std::optional<std::complex<double>> shift;
    io::StoredMatrix matrix;
    int count;
    std::optional<io::StoredMatrix> mass;
    std::optional<io::StoredMatrix> start;
    StoredHints hints;
};

/// Such as 3, -1e3, 2+3i, -j, or (2,3) as in Fortran.
std::optional<std::complex<double>> parse_complex(std::string text) {
    if (text.starts_with('(') && text.ends_with(')')) text = text.substr(1, text.size() - 2);
    const auto number = [](std::string word) {
        word.erase(0, word.find_first_not_of(' '));
        word.erase(word.find_last_not_of(' ') + 1);
        if (word.find_first_of("+-") == 0) word.erase(1, word.find_first_not_of(' ', 1) - 1);
        return parse_number(word).value_or(NAN);
    };
    std::complex<double> value = number(text);
    if (const std::size_t comma = text.find(','); comma != std::string::npos) {
        value = {number(text.substr(0, comma)), number(text.substr(comma + 1))};
    } else if (!text.empty() && text.find_last_of("ijIJ") == text.size() - 1) {
        text.pop_back();
        text.erase(text.find_last_not_of("* ") + 1);
        if (text.empty() || text.find_last_of("+-") == text.size() - 1) text += '1';
        std::size_t sign = text.size() - 1;
        while (sign > 0 &&
               !((text[sign] == '+' || text[sign] == '-') && text.find_first_of("eEdD", sign - 1) != sign - 1))
            --sign;
        value = {sign == 0 ? 0 : number(text.substr(0, sign)), number(text.substr(sign))};
    }
    return std::isfinite(value.real()) && std::isfinite(value.imag()) ? std::optional(value) : std::nullopt;
}

std::optional<std::complex<double>> shift_of(const Arguments& arguments) {
    const auto text = arguments.optional_text("shift");
    if (!text) return {};
    // Without brackets, a comma may be meant as a decimal one.
    const auto shift =
        text->find(',') == std::string::npos || text->starts_with('(') ? parse_complex(*text) : std::nullopt;
    if (!shift) refuse("--shift is '{}', but it takes a finite number such as 3, -1.5e3 or 2+3i", *text);
    return shift;
}

std::string which_of(const Arguments& arguments, bool hermitian) {
    return WantedPairs(arguments.optional_text("which").value_or("auto"), arguments.label("which"),
                       arguments.has("mass"), arguments.has("shift"), hermitian)
        .word;
}

/// For a real problem, each complex vector gives the sum of its two parts. So a conjugate pair gives its real subspace.
template <class T>
DenseBlock<T> read_start(const Job& job, const io::StoredMatrix& stored, RowRange rows) {
    if (is_complex<T> || !stored.complex) return read_known<T>(job, stored, rows);
    const auto given = read_known<ComplexDouble>(job, stored, rows);
    DenseBlock<T> sums{rows.global, rows.first, rows.count, given.columns, {}};
    job.ranks.agree([&] { sums.values.resize(given.values.size()); });
    std::ranges::transform(given.values, sums.values.begin(), [](ComplexDouble x) { return T{x.re + x.im}; });
    return sums;
}

std::string eigs_config(const Job& job, const EigenResult& result) {
    EigenReport report = result.found;
    report.settings = {};
    for (const auto& [name, value] : result.found.settings.given()) {
        if (std::ranges::count(of_linear_solves, name) == 0) report.settings.set(name, value);
    }
    auto own = named_files(job, report);
    for (const char* name : {"count", "which", "shift"}) {
        if (job.arguments.has(name)) own[name] = job.arguments.text(name);
    }
    return config_text("eigs", report, own);
}

template <class T>
ExitStatus find(const Job& job, const Request& request, Outputs& outputs) {
    const bool speaks = job.ranks.rank() == 0 && !job.arguments.has("quiet");
    const auto restart = parse_number(request.options.get("restart"));
    KrylovRun<T> run(job, request.options, request.matrix, restart ? static_cast<Index>(*restart) : request.count);
    auto& solver = run.solver();
    solver.count_time_from(job.since_start.start());
    solver.interrupt_when(caught_signal);
    solver.set_shift(request.shift);
    request.hints.give<T>(job, run.rows(), solver);
    if (request.start) {
        const DenseBlock<T> start = read_start<T>(job, *request.start, run.rows());
        solver.set_start(as_public(start.values), static_cast<int>(start.columns));
    }
    CsrBlock<T> mass = request.mass ? read_mass<T>(job, *request.mass, run.rows()) : CsrBlock<T>();

    EigenResult result{{}, {}, false, request.mass.has_value()};
    DenseBlock<double> real_vectors;
    DenseBlock<ComplexDouble> complex_vectors;
    const auto solve_with = [&]<class V>(DenseBlock<V>& vectors) {
        vectors = run.template block<V>(request.count);
        EigenReport found = solver.solve(request.count, result.which, as_public(vectors.values));
        vectors.columns = std::ssize(found.values);
        vectors.values.resize(vectors.rows * vectors.columns);
        return found;
    };
    run.repeat([&](bool last) {
        if (request.mass) solver.set_mass(CsrRows<PublicScalar<T>>{mass.offsets, mass.columns, as_public(mass.values)});
        if (last) mass = {};
        result.hermitian = solver.hermitian();
        result.which = which_of(job.arguments, result.hermitian);
        ProgressLine line(1);
        const auto show = [&](const Status& status) {
            const int found = status.right_hand_side;
            line.show(status, found > 0 ? fmt::format("{} of {} found; ", found, request.count) : "");
        };
        if (speaks) solver.observe(show);
        result.found = !last || !outputs.wanted()           ? solver.solve(request.count, result.which)
                       : result.hermitian && !is_complex<T> ? solve_with(real_vectors)
                                                            : solve_with(complex_vectors);
        return result.found.seconds;
    });

    if (outputs.data) {
        result.write(*outputs.data);
        result.hermitian && !is_complex<T> ? outputs.data->write_rows("/eigenvectors", real_vectors, 2)
                                           : outputs.data->write_rows("/eigenvectors", complex_vectors, 2);
    }
    if (outputs.array) {
        result.write(*outputs.second_array, job.ranks);
        result.hermitian && !is_complex<T> ? outputs.array->write(real_vectors, 2, result.outcome())
                                           : outputs.array->write(complex_vectors, 2, result.outcome());
    }
    const auto report = run.conclude(outputs, result.to_json(), result.found);
    if (outputs.config) outputs.config->commit(eigs_config(job, result));
    if (speaks) fmt::print("{}", result.summary(report["seconds"]));
    std::fflush(stdout);
    if (result.found.converged) return done;
    if (job.ranks.rank() == 0) fmt::print(stderr, "krylith: not converged: {}\n", result.found.diagnosis);
    return not_converged;
}

ExitStatus eigs(const Job& job) {
    const Arguments& arguments = job.arguments;
    const Options options = agreed_options(job);
    if (repeat_count(arguments) > 1 && arguments.has("time-limit"))
        refuse("--repeat times whole runs, so it does not go with --time-limit");
    const auto shift = shift_of(arguments);
    which_of(arguments, true);  // refuses a bad word before any work
    const io::StoredMatrix matrix = find_square_matrix(job, "MATRIX");
    const Index count = arguments.integer("count", 1, most_eigenpairs, std::min(usual_count, matrix.rows));
    const Request request{options,
                          shift,
                          matrix,
                          static_cast<int>(count),
                          find_mass(job, matrix),
                          find_optional_vectors(job, "v0", "/eigenvectors", matrix.rows),
                          {job, matrix.rows}};
    Outputs outputs(job, {"MATRIX"},
                    {"eigs", {"eigenvalues", "eigenvectors"}, {"partition", "frequencies", "conditions"}},
                    "eigenvalues");
    const bool complex = matrix.complex || (request.mass && request.mass->complex) || request.hints.complex();
    return complex ? find<ComplexDouble>(job, request, outputs) : find<double>(job, request, outputs);
}

}  // namespace

Command eigs_command() {
    std::vector<std::string_view> options;
    for (const OptionSpec& option : option_table()) {
        if (std::ranges::count(of_linear_solves, option.name) + std::ranges::count(described_here, option.name) == 0)
            options.push_back(option.name);
    }
    std::vector<Flag> flags{
        {"count", "K", "how many, at most 500 (default 6)"},
        {"mass", "FILE:/PATH", "the M of A x = lambda M x: a matrix, or a vector of its diagonal"},
        {"shift", "SIGMA", "find those nearest to this number, such as 3, -1e3 or 2+3i"},
        {"which", "NAME",
         which_choices() +
             " (default the first, or the lowest modes with --mass); with --shift: nearest, above or below"},
        {"v0", "FILE:/PATH", "vectors to start from; FILE alone means its /eigenvectors"},
        {"output,o", "FILE", "the HDF5 file that gets /eigenvalues and /eigenvectors, or NAME.npy, .mtx, .txt or .csv"},
        {"save-config", "FILE", "write the request and the settings that ran, for --config to repeat"},
        {"rtol", "NUMBER", "converged means |A x - lambda M x| <= rtol |lambda M x|, up to rounding (default 1e-8)"},
        {"atol", "NUMBER", "or else |A x - lambda M x| <= atol |M x| (default 0)"},
        {"max-iterations", "NUMBER", "the most steps of the basis over all cycles, or of LOBPCG (default 10000)"},
        {"restart", "N", "the steps of a Krylov subspace, from K + 5 to 1000"}};
    return {"eigs",
            "Find a few eigenvalues of A x = lambda M x, and their eigenvectors.",
            {"MATRIX"},
            with_common_flags(with_hint_flags(std::move(flags)), options),
            "mpirun -n 4 krylith eigs model.h5:/K --mass model.h5:/M --count 10 -o modes.h5\n"
            "krylith eigs stiffness.mtx --mass mass.mtx --shift 4e6 --count 20 --time-limit 10:00\n"
            "krylith eigs jacobian.mtx --count 4 --which largest-real --report stability.json\n"
            "krylith eigs jacobian.mtx --shift 0.1+2i\n",
            eigs};
}

}  // namespace krylith::app
