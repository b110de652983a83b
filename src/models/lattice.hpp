#pragma once

#include <array>
#include <utility>

#include "core/types.hpp"

namespace krylith::models {

/// A place in a cube of cells, or a step between places, counted in halves of a cell. Vertices have even coordinates.
/// With six tetrahedra around each cell's diagonal, every other place is the middle of one edge.
using Place = std::array<Index, 3>;

/// A bit for each odd coordinate.
inline int parity_of(Place place) {
    return static_cast<int>((place[0] & 1) | (place[1] & 1) << 1 | (place[2] & 1) << 2);
}

struct Unknown {
    Place place;
    int component;

    friend bool operator==(const Unknown&, const Unknown&) = default;
};

/// Numbers the unknowns of n³ cells place by place, with x running fastest.
class Lattice {
public:
    /// `unknowns` says how many a place of each parity has.
    Lattice(Index cells, std::array<Index, 8> unknowns) : cells_(cells), at_place_(unknowns) {
        const auto along = [&](const Index* pair) { return before(2 * cells + 1, pair); };
        for (std::size_t k = 0; k < in_line_.size(); ++k) in_line_[k] = along(&at_place_[2 * k]);
        for (std::size_t k = 0; k < in_plane_.size(); ++k) in_plane_[k] = along(&in_line_[2 * k]);
        size_ = along(in_plane_.data());
    }

    [[nodiscard]] Index cells() const { return cells_; }
    [[nodiscard]] Index size() const { return size_; }

    [[nodiscard]] Index number(Unknown unknown) const {
        const auto [x, y, z] = unknown.place;
        const int parity = parity_of(unknown.place);
        return before(z, in_plane_.data()) + before(y, &in_line_[parity >> 1 & 2]) + before(x, &at_place_[parity & 6]) +
               unknown.component;
    }

    [[nodiscard]] Unknown unknown(Index number) const {
        const auto [z, in_plane] = split(number, in_plane_.data());
        const auto [y, in_line] = split(in_plane, &in_line_[2 * (z & 1)]);
        const auto [x, component] = split(in_line, &at_place_[4 * (z & 1) + 2 * (y & 1)]);
        return {{x, y, z}, static_cast<int>(component)};
    }

private:
    /// Of runs whose lengths alternate between those of a pair: the length of all before one.
    static Index before(Index run, const Index* pair) { return (run >> 1) * (pair[0] + pair[1]) + (run & 1) * pair[0]; }
    /// The run that holds a position, and the position in it.
    static std::pair<Index, Index> split(Index position, const Index* pair) {
        const Index period = pair[0] + pair[1];
        const Index run = 2 * (position / period) + (position % period < pair[0] ? 0 : 1);
        return {run, position - before(run, pair)};
    }

    Index cells_;
    std::array<Index, 8> at_place_;
    std::array<Index, 4> in_line_{};
    std::array<Index, 2> in_plane_{};
    Index size_ = 0;
};

}  // namespace krylith::models
