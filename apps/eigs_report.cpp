#include "eigs_report.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <numbers>

#include "progress_line.hpp"
#include "solve_report.hpp"

namespace krylith::app {
namespace {

using Json = nlohmann::ordered_json;

/// √λ / 2π, with the sign of λ. There are none but for a Hermitian problem with a mass.
std::vector<double> frequencies_of(const EigenResult& result) {
    std::vector<double> frequencies;
    if (!result.has_mass || !result.hermitian) return frequencies;
    for (const std::complex<double> value : result.found.values)
        frequencies.push_back(std::copysign(std::sqrt(std::fabs(value.real())), value.real()) / (2 * std::numbers::pi));
    return frequencies;
}

Json parts_of(std::complex<double> value) { return {{"real", value.real()}, {"imaginary", value.imag()}}; }

std::string method_in_words(const EigenReport& found) {
    std::string text = found.method;
    const std::string restart = found.settings.get("restart");
    if (found.basis != "none")
        text += fmt::format("{}, {} basis", restart == "auto" ? "" : "(" + restart + ")", found.basis);
    if (found.shift) {
        text += fmt::format(", inverted at {:g}{}", found.shift->real(),
                            found.shift->imag() == 0 ? "" : fmt::format("{:+g}i", found.shift->imag()));
    }
    return found.preconditioner == "none" ? text : text + ", preconditioner " + found.preconditioner;
}

}  // namespace

void EigenResult::write(io::OutputFile& file) const {
    std::vector<double> real_parts;
    std::vector<ComplexDouble> values;
    for (const std::complex<double> value : found.values) {
        real_parts.push_back(value.real());
        values.emplace_back(value.real(), value.imag());
    }
    const std::vector<Index> shape{std::ssize(values)};
    if (hermitian) {
        file.write_small<double>("/eigenvalues", real_parts, shape);
    } else {
        file.write_small<ComplexDouble>("/eigenvalues", values, shape);
    }
    if (const auto frequencies = frequencies_of(*this); !frequencies.empty())
        file.write_small<double>("/frequencies", frequencies, shape);
    if (!found.conditions.empty()) file.write_small<double>("/conditions", found.conditions, shape);
    file.write_outcome("/eigenvalues", outcome());
}

void EigenResult::write(io::ArrayFile& file, const Communicator& ranks) const {
    const auto write_as = [&]<class T>(T /*type*/) {
        DenseBlock<T> values{std::ssize(found.values), 0, ranks.rank() == 0 ? std::ssize(found.values) : 0, 1, {}};
        for (const std::complex<double> value : found.values)
            values.values.push_back(from_parts<T>(value.real(), value.imag()));
        file.write(values, 1, outcome());
    };
    hermitian ? write_as(double{}) : write_as(ComplexDouble{});
}

io::Outcome EigenResult::outcome() const {
    return {found.converged, found.reason, found.relative_residual, found.settings.get("transpose")};
}

Json EigenResult::to_json() const {
    const std::vector<double> frequencies = frequencies_of(*this);
    Json pairs = Json::array();
    for (std::size_t j = 0; j < found.values.size(); ++j) {
        Json& pair = pairs.emplace_back(parts_of(found.values[j]));
        pair["residual"] = found.residuals[j];
        if (!found.relative_residuals.empty()) pair["relative_residual"] = found.relative_residuals[j];
        if (!frequencies.empty()) pair["frequency"] = frequencies[j];
        if (!found.conditions.empty()) pair["condition"] = found.conditions[j];
    }
    const std::string restart = found.settings.get("restart");
    return {{"converged", found.converged},
            {"reason", found.reason},
            {"diagnosis", found.diagnosis},
            {"iterations", found.iterations},
            {"relative_residual", found.relative_residual},
            {"eigenvalues", pairs},
            {"proved_complete", found.proved_complete},
            {"which", which},
            {"shift", found.shift ? parts_of(*found.shift) : Json()},
            {"transpose", found.settings.get("transpose")},
            {"method", found.method},
            {"preconditioner", found.preconditioner},
            {"restart", restart == "auto" ? Json() : Json(std::stoi(restart))},
            {"basis", found.basis},
            {"choice", found.choice},
            {"attempts", app::to_json(found, {})["attempts"]}};
}

std::string EigenResult::summary(const Json& seconds) const {
    std::string text =
        fmt::format("matrix   {} rows, {} nonzeros, {}on {} rank(s) ({}, partition: {})\n", found.rows, found.nonzeros,
                    has_mass ? "with a mass, " : "", found.ranks, found.device, found.partition);
    text += fmt::format("method   {}, {}\n{}", method_in_words(found), which, remarks(found));
    const std::vector<double> frequencies = frequencies_of(*this);
    for (std::size_t j = 0; j < found.values.size(); ++j) {
        text += fmt::format("{:<8}{: .12e}", j + 1, found.values[j].real());
        if (!hermitian) text += fmt::format(" {:+.12e}i", found.values[j].imag());
        text += fmt::format("   residual {:.1e}", has_mass ? found.relative_residuals[j] : found.residuals[j]);
        if (!frequencies.empty()) text += fmt::format("   frequency {:.7g}", frequencies[j]);
        if (!found.conditions.empty()) text += fmt::format("   condition {:.1e}", found.conditions[j]);
        text += '\n';
    }
    if (found.proved_complete) text += "proof    the inertia of the factors shows that no eigenvalue was missed\n";
    return text + fmt::format("time     set-up {}, solve {}; {} in all\n{}", duration(seconds["setup"]),
                              duration(seconds["solve"]), duration(seconds["total"]), result_line(found));
}

}  // namespace krylith::app
