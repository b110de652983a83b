#include "partition/block_cyclic.hpp"

#include <algorithm>
#include <map>

namespace krylith {
namespace {

/// How many indices each pair of parts has in common.
std::map<std::pair<int, int>, Index> overlaps(const Axis& a, const Axis& b) {
    std::map<std::pair<int, int>, Index> shared;
    const auto run_end = [](const Axis& axis, Index i) {
        return axis.parts() == 1 ? axis.length : std::min(axis.length, (i / axis.block + 1) * axis.block);
    };
    for (Index i = 0; i < a.length;) {
        const Index end = std::min(run_end(a, i), run_end(b, i));
        shared[{a.part_of(i), b.part_of(i)}] += end - i;
        i = end;
    }
    return shared;
}

}  // namespace

Axis Axis::strided(Index length, Index block, int parts, int step, int first) {
    Axis axis{length, std::clamp<Index>(block, 1, std::max<Index>(length, 1)), std::vector<int>(parts)};
    for (int part = 0; part < parts; ++part) axis.offsets[part] = (part + first) % parts * step;
    return axis;
}

Index Axis::count_before(int part, Index index) const {
    const Index round = block * parts();
    return index / round * block + std::clamp<Index>(index % round - part * block, 0, block);
}

std::vector<LocalIndex> Axis::indices(int part) const {
    std::vector<LocalIndex> all(count(part));
    for (Index local = 0; local < std::ssize(all); ++local) all[local] = static_cast<LocalIndex>(global(part, local));
    return all;
}

Axis Axis::subdivided(const Axis& further) const {
    Axis finer{length, block, {}};
    for (const int outer : further.offsets) {
        for (const int inner : offsets) finer.offsets.push_back(inner + outer);
    }
    return finer;
}

std::vector<int> Axis::part_of_ranks(const Axis& rest) const {
    std::vector<int> found(offsets.size() * rest.offsets.size());
    for (int part = 0; part < parts(); ++part) {
        for (const int other : rest.offsets) found[offsets[part] + other] = part;
    }
    return found;
}

GridShape GridShape::squarest(int ranks) {
    int rows = 1;
    for (int candidate = 2; candidate <= ranks / candidate; ++candidate) {
        if (ranks % candidate == 0) rows = candidate;
    }
    return {rows, ranks / rows};
}

Layout Layout::on_grid(Index rows, Index columns, Index block, GridShape grid) {
    return {Axis::strided(rows, block, grid.rows, grid.columns), Axis::strided(columns, block, grid.columns, 1)};
}

std::vector<Place> Layout::places() const {
    std::vector<Place> all(ranks());
    for (int row = 0; row < rows.parts(); ++row) {
        for (int column = 0; column < columns.parts(); ++column) {
            all[rows.offsets[row] + columns.offsets[column]] = {row, column};
        }
    }
    return all;
}

Index entries_that_move(const Layout& from, const Layout& to) {
    if (from == to) return 0;
    auto shared_rows = overlaps(from.rows, to.rows);
    auto shared_columns = overlaps(from.columns, to.columns);
    const std::vector<Place> before = from.places();
    const std::vector<Place> after = to.places();
    Index moving = from.rows.length * from.columns.length;
    for (int rank = 0; rank < from.ranks(); ++rank) {
        moving -= shared_rows[{before[rank].row, after[rank].row}] *
                  shared_columns[{before[rank].column, after[rank].column}];
    }
    return moving;
}

}  // namespace krylith
