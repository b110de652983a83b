#include "solve/settings.hpp"

#include <algorithm>
#include <array>
#include <sstream>

#include "core/errors.hpp"
#include "solve/option_table.hpp"

namespace krylith {
namespace {

/// The options that --trials spells for GMRES, in order.
constexpr std::array trial_options{"basis", "restart", "block-steps", "window", "matrix-powers", "precision"};

template <class Choice>
std::optional<Choice> choice(const Options& options, std::string_view name) {
    const std::vector<std::string_view>& words = find_option(name).words;
    const auto place = std::find(words.begin(), words.end(), options.get(name)) - words.begin();
    if (place == 0) return {};
    return static_cast<Choice>(place - 1);
}

template <class Number>
std::optional<Number> number(const Options& options, std::string_view name) {
    const std::optional<double> value = parse_number(options.get(name));
    if (!value) return {};
    return static_cast<Number>(*value);
}

std::string spell_cg(const MethodSpec& spec) {
    return fmt::format("cg:{}:{}", word_for("cg-form", spec.pipelined), word_for("precision", spec.mixed));
}

MethodSpec parse_trial(const std::string& text) {
    const MethodType* cg = method_named("cg");
    for (const MethodSpec& spec : {MethodSpec{cg}, MethodSpec{cg, true}, MethodSpec{cg, false, true}}) {
        if (text == spell_cg(spec)) return spec;
    }
    std::istringstream fields(text);
    Options options;
    std::size_t count = 0;
    for (std::string field; std::getline(fields, field, ':') && field != "auto"; ++count) {
        if (count < trial_options.size()) options.set(trial_options[count], field);
    }
    if (count != trial_options.size())
        refuse("--trials has '{}', which is not as --save-config writes it; it can be left out", text);
    const Settings named(options);
    return {method_named("gmres"), *named.mixed, false, *named.restart,
            named.basis_settings(*named.basis, *named.restart)};
}

}  // namespace

template <class Choice>
std::string word_for(std::string_view option, Choice choice) {
    return std::string(find_option(option).words.at(static_cast<std::size_t>(choice) + 1));
}
template std::string word_for(std::string_view, bool);
template std::string word_for(std::string_view, PartitionKind);
template std::string word_for(std::string_view, BasisKind);

std::string method_word(const MethodSpec& spec) { return std::string(spec.direct ? "lu" : spec.method->name); }

void write_spec(const MethodSpec& spec, Options& options) {
    options.set("method", method_word(spec)).set("precision", word_for("precision", spec.mixed));
    if (spec.method->has_pipelined_form) options.set("cg-form", word_for("cg-form", spec.pipelined));
    if (!spec.method->restarted || spec.direct) return;
    options.set("basis", word_for("basis", spec.basis.kind))
        .set("restart", spec.restart)
        .set("block-steps", spec.basis.block_steps)
        .set("window", spec.basis.window)
        .set("matrix-powers", word_for("matrix-powers", spec.basis.matrix_powers));
}

std::string name_of(const MethodSpec& spec) {
    std::string text = (spec.pipelined ? "pipelined " : "") + method_word(spec);
    if (const BasisSettings& basis = spec.basis; spec.method->restarted && !spec.direct) {
        text += fmt::format("({}) {}", spec.restart, word_for("basis", basis.kind));
        if (basis.kind == BasisKind::sstep) text += fmt::format(" s={}", basis.block_steps);
        if (basis.kind == BasisKind::incomplete) text += fmt::format(" window={}", basis.window);
        if (basis.matrix_powers) text += " matrix-powers";
    }
    return text + " " + word_for("precision", spec.mixed);
}

std::string spell_trial(const MethodSpec& spec) {
    if (!spec.method->restarted) return spell_cg(spec);
    Options options;
    write_spec(spec, options);
    std::string text;
    for (const char* name : trial_options) text += options.get(name) + ":";
    text.pop_back();
    return text;
}

Settings::Settings(const Options& given)
    : options(given),
      spec(given),
      direct(given.get("method") == "lu"),
      method(method_named(given.get("method"))),
      preconditioner(preconditioner_named(given.get("precond"))),
      partition(choice<PartitionKind>(given, "partition")),
      basis(choice<BasisKind>(given, "basis")),
      mixed(choice<bool>(given, "precision")),
      pipelined(choice<bool>(given, "cg-form")),
      matrix_powers(choice<bool>(given, "matrix-powers")),
      restart(number<int>(given, "restart")),
      block_steps(number<int>(given, "block-steps")),
      window(number<int>(given, "window")),
      block_size(number<int>(given, "block-size")),
      constant_null_space(given.get("null-space") == "constant"),
      rtol(*number<double>(given, "rtol")),
      atol(*number<double>(given, "atol")),
      max_iterations(*number<Index>(given, "max-iterations")),
      device(static_cast<DeviceChoice>(choice<int>(given, "device").value_or(-1) + 1)),
      share_gpu(given.get("share-gpu") == "true"),
      checkpoint(given.get("checkpoint")),
      checkpoint_interval(parse_time(given.get("checkpoint-interval"))),
      keeps_checkpoint(given.get("keep-checkpoint") == "true"),
      time_limit(parse_time(given.get("time-limit")).value_or(HUGE_VAL)) {
    if (checkpoint_interval && checkpoint.empty()) refuse("--checkpoint-interval needs --checkpoint FILE");
    if (spec.word("direct") == "never" && (direct || given.get("precond") == "lu" || given.get("precond") == "schwarz"))
        refuse("--direct never rules out {}; leave out one of them",
               direct ? "--method lu" : "--precond " + given.get("precond"));
    // A stored file may have a list, which ends in the method that was chosen.
    if (const std::string trials = given.get("trials"); !trials.empty())
        first_method = parse_trial(trials.substr(trials.rfind(',') + 1));
}

void Settings::check_same_on(const Communicator& ranks) const {
    std::string mine = fmt::format("{} {} {} {} {}\n", options.get("working-ranks"), checkpoint, keeps_checkpoint,
                                   checkpoint_interval.value_or(-1), time_limit);
    for (const auto& [name, value] : all_values(options)) mine += fmt::format("{}={}\n", name, value);
    ranks.require_same(mine, "other options");
}

bool Settings::allow(const MethodSpec& chosen) const {
    Options changed = options;
    write_spec(chosen, changed);
    return std::ranges::all_of(option_table(), [&](const OptionSpec& option) {
        const std::string named = options.get(option.name);
        return named == "auto" || named == changed.get(option.name);
    });
}

BasisSettings Settings::basis_settings(BasisKind kind, int size) const {
    // Newton blocks past ten steps are often cut; an incomplete basis mostly bears a whole usual cycle.
    // Blocks of nearly equal length leave no short one at the end.
    const int longest = kind == BasisKind::incomplete ? 30 : 10;
    const int usual = ceil_divide(size, ceil_divide(size, longest));
    return {kind, std::min(block_steps.value_or(usual), size), window.value_or(2),
            kind == BasisKind::sstep && matrix_powers.value_or(false)};
}

}  // namespace krylith
