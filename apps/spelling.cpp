#include "spelling.hpp"

#include <algorithm>
#include <cctype>

namespace krylith::app {
namespace {

/// Insertions, deletions, replacements and swaps of neighbours that turn one word into the other.
std::size_t edit_distance(const std::string& a, const std::string& b) {
    std::vector<std::vector<std::size_t>> cost(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
    for (std::size_t i = 0; i <= a.size(); ++i) {
        for (std::size_t j = 0; j <= b.size(); ++j) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            const std::size_t replace = cost[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1);
            cost[i][j] = std::min({replace, cost[i - 1][j] + 1, cost[i][j - 1] + 1});
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
                cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
            }
        }
    }
    return cost[a.size()][b.size()];
}

}  // namespace

std::string did_you_mean(const std::string& word, const std::vector<std::string>& known, const std::string& prefix) {
    std::string typed = word;
    for (char& letter : typed) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    std::size_t least = 2 + typed.size() / 4;
    std::string best;
    for (const std::string& name : known) {
        const bool shortened_or_extended = typed.size() >= 3 && (name.starts_with(typed) || typed.starts_with(name));
        const std::size_t distance = std::min(edit_distance(typed, name), shortened_or_extended ? 1 : least);
        if (distance < least) {
            least = distance;
            best = name;
        }
    }
    return best.empty() ? "" : "; did you mean " + prefix + best + "?";
}

}  // namespace krylith::app
