#include "options.hpp"

#include <array>
#include <optional>
#include <sstream>

namespace krylith::petsc {
namespace {

std::string replaced(std::string text, std::string_view any_of, char by) {
    std::ranges::replace_if(
        text, [&](char c) { return any_of.find(c) != std::string_view::npos; }, by);
    return text;
}

std::string in_lower_case(std::string text) {
    for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    return text;
}

/// An underscore from `start` on may stand for a dash or for a dot.
std::optional<std::string> option_spelt(std::string name, std::size_t start = 0) {
    const std::size_t place = name.find('_', start);
    if (place == std::string::npos) {
        try {
            static_cast<void>(Options().get(name));
            return name;
        } catch (const InputError&) {
            return {};
        }
    }
    for (const char sign : {'-', '.'}) {
        name[place] = sign;
        if (auto found = option_spelt(name, place)) return found;
    }
    return {};
}

PetscOptions database_of(void* object) {
    PetscOptions database = nullptr;
    check(PetscObjectGetOptions(PetscObject(object), &database));
    return database;
}

void read_options(void* object, const std::string& prefix, Options& options) {
    constexpr int most_underscores = 12;
    std::istringstream words(all_options(object));
    const std::string start = in_lower_case("-" + prefix + "krylith_");
    for (std::string key; words >> key;) {
        if (!in_lower_case(key).starts_with(start) || in_lower_case(key) == "-krylith_everywhere") continue;
        const char* value = nullptr;
        PetscBool is_set = PETSC_FALSE;
        check(PetscOptionsFindPair(database_of(object), nullptr, key.c_str(), &value, &is_set));
        if (!is_set) continue;  // a word in another option's value
        const std::string name = in_lower_case(key.substr(start.size()));
        const auto known = std::ranges::count(name, '_') <= most_underscores ? option_spelt(name) : std::nullopt;
        if (!known) throw InputError("there is no option " + key + "; `krylith solve --help` lists the names");
        if (*known == "transpose") throw InputError(key + " would change the system; call KSPSolveTranspose");
        const std::string word = value != nullptr && *value != 0 ? value : "true";
        const std::string fallback = Options().get(*known);
        PetscBool truth = PETSC_FALSE;
        if (fallback == "false") check(PetscOptionsStringToBool(word.c_str(), &truth));
        options.set(*known, fallback != "false" ? word : truth ? "true" : "false");
    }
}

}  // namespace

bool is_everywhere() {
    PetscBool set = PETSC_FALSE;
    check(PetscOptionsGetBool(nullptr, nullptr, "-krylith_everywhere", &set, nullptr));
    return set;
}

std::string all_options(void* object) {
    char* all = nullptr;
    check(PetscOptionsGetAll(database_of(object), &all));
    std::string copy = all != nullptr ? all : "";
    check(PetscFree(all));
    return copy;
}

Options options_of(void* object) {
    const std::string prefix = prefix_of(object);
    Options options;
    if (!prefix.empty() && is_everywhere()) read_options(object, "", options);
    read_options(object, prefix, options);
    return options;
}

std::string in_petsc_words(std::string_view message, const std::string& prefix) {
    const std::array<std::pair<std::string_view, std::string>, 9> others{{
        {"rtol", "-" + prefix + "ksp_rtol"},
        {"atol", "-" + prefix + "ksp_atol"},
        {"max-iterations", "-" + prefix + "ksp_max_it"},
        {"null-space", "MatSetNullSpace"},
        {"near-null", "MatSetNearNullSpace"},
        {"coordinates", "PCSetCoordinates"},
        {"gradient", "PCHYPRESetDiscreteGradient"},
        {"fields", "PCFieldSplitSetIS"},
        {"precond-matrix", "the second matrix of KSPSetOperators"},
    }};
    std::string text;
    for (std::size_t dashes = 0; (dashes = message.find("--")) != std::string_view::npos;) {
        text += message.substr(0, dashes);
        message.remove_prefix(dashes + 2);
        std::string_view name = message.substr(0, message.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-."));
        if (name.ends_with('.')) name.remove_suffix(1);
        message.remove_prefix(name.size());
        if (constexpr std::string_view word = " constant"; name == "null-space" && message.starts_with(word))
            message.remove_prefix(word.size());
        const auto other = std::ranges::find_if(others, [&](const auto& pair) { return pair.first == name; });
        text += other != others.end() ? other->second
                : name == "help"      ? "--help"
                                      : "-" + prefix + "krylith_" + replaced(std::string(name), "-.", '_');
    }
    return text.append(message);
}

}  // namespace krylith::petsc
