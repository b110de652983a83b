#include "solve/option_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "core/errors.hpp"
#include "krylov/method_type.hpp"
#include "precond/child.hpp"

namespace krylith {
namespace {

std::vector<OptionSpec> with_those_of_preconditioners(std::vector<OptionSpec> options) {
    for (const PreconditionerType* type : preconditioner_types()) {
        for (const OptionSpec& option : type->options) {
            options.push_back(option);
            if (option.more_words != nullptr)
                std::ranges::copy(option.more_words(), std::back_inserter(options.back().words));
        }
    }
    return options;
}

/// The prefix of a child that a name starts with, with its dot; or nothing.
std::string child_prefix(std::string_view name) {
    for (const PreconditionerType* type : preconditioner_types()) {
        for (const std::string& child : type->children) {
            if (name.starts_with(child + ".")) return child + ".";
        }
    }
    return {};
}

std::vector<OptionSpec> own_options() {
    const std::vector<OptionSpec> of_child = child_options();
    std::vector<std::string_view> methods = std::ranges::find(of_child, "method", &OptionSpec::name)->words;
    methods.emplace_back("lu");
    using enum OptionSpec::Kind;
    using Range = OptionSpec::Range;
    constexpr double unbounded = std::numeric_limits<double>::max();
    // clang-format off
    return {
        {"method", "auto", methods, {},
         "auto takes lu for a dense matrix, and for a sparse one what its symmetry allows"},
        {"precond", "auto", std::ranges::find(of_child, "precond", &OptionSpec::name)->words, {},
         "auto starts with the likely fastest, and moves to a stronger one if convergence is slow"},
        {"direct", "auto", {"auto", "never"}, {}, "never rules out factoring the whole matrix, or a rank's whole part"},
        {"rtol", "1e-8", {}, Range{0, 1, false}, "converged means |b - A x| <= rtol |b|, and 10 rtol with rows equilibrated"},
        {"atol", "0", {}, Range{0, unbounded, false}, "or else |b - A x| <= atol"},
        {"max-iterations", "10000", {}, Range{0, 1e15, true}, "for each right-hand side"},
        {"transpose", "none", {"none", "t", "c"}, {}, "take the transpose of A (t), or its conjugate transpose (c)"},
        {"recycle", "auto", {"auto", "off"}, {}, "a Solver of the library learns from its earlier solves; off keeps them independent"},
        {"device", "auto", {"auto", "gpu", "cpu"}, {}, "auto takes the GPU if every rank has one"},
        {"share-gpu", "false", {"false", "true"}, {}, "let ranks share a GPU (slow; for testing)"},
        {"working-ranks", "auto", {"auto"}, Range{1, 1e9, true},
         "so many work, and the others hand them their rows; auto takes one for each GPU", nullptr, flag},
        {"precision", "auto", {"auto", "double", "mixed"}, {},
         "mixed iterates or factors in single precision while that makes progress (cg, gmres and lu)"},
        {"partition", "auto", {"auto", "rows", "hypergraph", "graph"}, {}, "which rank works on which rows"},
        {"restart", "auto", {"auto"}, Range{1, 1000, true}, "the steps of a GMRES cycle"},
        {"basis", "auto", {"auto", "mgs", "cgs2", "dcgs2", "sstep", "incomplete"}, {}, "how a Krylov basis is built"},
        {"block-steps", "auto", {"auto"}, Range{1, 100, true},
         "the most steps between two block orthogonalisations: the s of sstep"},
        {"window", "auto", {"auto"}, Range{1, 16, true}, "how many vectors incomplete orthogonalises against"},
        {"matrix-powers", "auto", {"auto", "off", "on"}, {}, "one deep halo exchange for each block of sstep"},
        {"cg-form", "auto", {"auto", "classic", "pipelined"}, {},
         "pipelined has one reduction a step, hidden behind the product, and runs in double precision"},
        {"null-space", "auto", {"auto", "constant"}, {},
         "is projected out of b and x; auto only notices a constant one"},
        {"block-size", "auto", {"auto"}, Range{1, 16, true}, "the consecutive unknowns of each mesh node"},
        {"trials", "", {}, {}, "the method of the first attempt, as --save-config records it"},
        {"checkpoint", "", {}, {},
         "save the solve there at intervals and when it is stopped; the same solve again resumes", nullptr, file},
        {"checkpoint-interval", "", {}, {},
         "between saves (default: a minute, or 20 times as long as a save takes)", nullptr, time},
        {"keep-checkpoint", "false", {"false", "true"}, {}, "leave it in place once the solve has converged", nullptr, flag},
        {"time-limit", "", {}, {},
         "stop within this time: seconds, or Slurm's M:S, H:M:S or D-H[:M[:S]]", nullptr, time},
    };
    // clang-format on
}

}  // namespace

std::span<const OptionSpec> option_table() {
    static const std::vector<OptionSpec> table = with_those_of_preconditioners(own_options());
    return table;
}

const OptionSpec& find_option(std::string_view name) {
    constexpr int most_depth = 8;
    static const std::vector<OptionSpec> of_child = with_those_of_preconditioners(child_options());
    std::string path;
    for (int depth = 0;; ++depth) {
        const std::string prefix = child_prefix(name.substr(path.size()));
        if (prefix.empty()) break;
        if (depth == most_depth) refuse("an option has more than {} prefixes, which is the limit", most_depth);
        path += prefix;
    }
    std::vector<std::string> names;
    for (const OptionSpec& option : path.empty() ? option_table() : std::span(of_child)) {
        if (option.name == name.substr(path.size())) return option;
        names.push_back(path + std::string(option.name));
    }
    refuse("there is no option '{}'; the options are {}", name, fmt::format("{}", fmt::join(names, ", ")));
}

std::vector<std::pair<std::string, std::string>> all_values(const Options& options) {
    std::vector<std::pair<std::string, std::string>> values;
    for (const OptionSpec& option : option_table()) {
        if (option.kind == OptionSpec::Kind::setting) values.emplace_back(option.name, options.get(option.name));
    }
    for (const auto& [name, value] : options.given()) {
        if (!child_prefix(name).empty()) values.emplace_back(name, value);
    }
    return values;
}

Options::Options(std::initializer_list<std::pair<std::string_view, std::string_view>> values) {
    for (const auto& [name, value] : values) set(name, value);
}

Options& Options::set(std::string_view name, std::string_view value) {
    const OptionSpec& option = find_option(name);
    std::string word(value);
    if (option.kind != OptionSpec::Kind::file)
        std::transform(word.begin(), word.end(), word.begin(), [](unsigned char c) { return std::tolower(c); });
    if (!option.takes(word)) refuse("--{} is '{}', but it takes {}", name, value, option.accepted());
    values_[std::string(name)] = word;
    return *this;
}

Options& Options::set(std::string_view name, double value) { return set(name, fmt::format("{}", value)); }

std::string Options::get(std::string_view name) const {
    const auto found = values_.find(name);
    return found != values_.end() ? found->second : std::string(find_option(name).fallback);
}

}  // namespace krylith
