#include "precond/ilu/schedule.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

namespace krylith::ilu {
namespace {

/// Each level costs a GPU two launches for each application, which is about what this many rows cost it.
constexpr Index wide_level = 32768;
constexpr Index few_levels = 64;
/// A row without a diagonal entry gets its pivot from the rows that its author put before it.
constexpr Index bearable_levels = 4096;
constexpr int cycle = 32;

template <class Visit>
void for_neighbours(const BlockPattern& pattern, LocalIndex i, const Visit& visit) {
    const LocalIndex row = pattern.row_of_column[i];
    for (Index k = pattern.offsets[row]; k < pattern.offsets[row + 1]; ++k) {
        if (pattern.columns[k] < std::ssize(pattern.row_of_column)) visit(pattern.columns[k]);
    }
}

/// Each unknown also tells the later ones that it names, so the pattern need not be symmetric.
std::vector<LocalIndex> natural_levels(const BlockPattern& pattern) {
    std::vector<LocalIndex> levels(pattern.row_of_column.size(), 0);
    for (LocalIndex i = 0; i < std::ssize(levels); ++i) {
        for_neighbours(pattern, i, [&](LocalIndex j) {
            if (j < i) levels[i] = std::max(levels[i], levels[j] + 1);
        });
        for_neighbours(pattern, i, [&](LocalIndex j) {
            if (j > i) levels[j] = std::max(levels[j], levels[i] + 1);
        });
    }
    return levels;
}

/// The colours that an unknown's neighbours have.
struct Taken {
    static constexpr int tracked = 64;
    std::uint64_t first_colours = 0;
    LocalIndex highest = 0;

    void add(LocalIndex colour) {
        if (colour < tracked) first_colours |= std::uint64_t{1} << colour;
        highest = std::max(highest, colour);
    }

    /// The next free one of the cycle, or else one beyond it.
    [[nodiscard]] LocalIndex free_from(int wish) const {
        const int skipped = std::countr_one(std::rotr(static_cast<std::uint32_t>(first_colours), wish));
        if (skipped < cycle) return (wish + skipped) % cycle;
        const int first_free = std::countr_one(first_colours);
        return first_free < tracked ? first_free : highest + 1;
    }
};

void wrap_round_cycle(const BlockPattern& pattern, std::vector<LocalIndex>& levels) {
    std::vector<Taken> taken(levels.size());
    for (LocalIndex i = 0; i < std::ssize(levels); ++i) {
        for_neighbours(pattern, i, [&](LocalIndex j) {
            if (j < i) taken[i].add(levels[j]);
        });
        levels[i] = taken[i].free_from(levels[i] % cycle);
        for_neighbours(pattern, i, [&](LocalIndex j) {
            if (j > i) taken[j].add(levels[i]);
        });
    }
}

bool lacks_a_diagonal_entry(const BlockPattern& pattern) {
    for (LocalIndex i = 0; i < std::ssize(pattern.row_of_column); ++i) {
        bool found = false;
        for_neighbours(pattern, i, [&](LocalIndex j) { found = found || j == i; });
        if (!found) return true;
    }
    return false;
}

Index count_of(const std::vector<LocalIndex>& levels) {
    return levels.empty() ? 0 : Index{*std::max_element(levels.begin(), levels.end())} + 1;
}

}  // namespace

Schedule plan_elimination(const BlockPattern& pattern) {
    std::vector<LocalIndex> levels = natural_levels(pattern);
    const Index count = count_of(levels);
    const bool keeps_order = count <= std::max(few_levels, std::ssize(levels) / wide_level) ||
                             (count <= bearable_levels && lacks_a_diagonal_entry(pattern));
    if (!keeps_order) wrap_round_cycle(pattern, levels);

    Schedule schedule{std::vector<LocalIndex>(levels.size()), std::vector<LocalIndex>(count_of(levels) + 1, 0)};
    for (const LocalIndex level : levels) ++schedule.level_starts[level + 1];
    std::partial_sum(schedule.level_starts.begin(), schedule.level_starts.end(), schedule.level_starts.begin());
    std::vector<LocalIndex> next = schedule.level_starts;
    for (LocalIndex i = 0; i < std::ssize(levels); ++i) schedule.unknowns[next[levels[i]]++] = i;
    return schedule;
}

}  // namespace krylith::ilu
