#pragma once

#include "precond/solid/nodes_kernels.hpp"

namespace krylith::solid {

/// Each row's neighbours in the user's order, as the columns of a matrix with -1 for the one before and 1 for the next.
struct Links {
    CsrView<double> matrix;

    /// -1 if there is none.
    [[nodiscard]] KRYLITH_HD LocalIndex towards(Index row, int side) const {
        for (Index k = matrix.offsets[row]; k < matrix.offsets[row + 1]; ++k) {
            if (matrix.values[k] == side) return matrix.columns[k];
        }
        return -1;
    }
};

struct AdjacentNumbers {
    const LocalIndex* numbers;
    Index limit;

    KRYLITH_HD void operator()(Index row, Emit<double>& emit) const {
        if (numbers[row] > 0) emit(numbers[row] - 1, -1);
        if (numbers[row] + 1 < limit) emit(numbers[row] + 1, 1);
    }
};

/// The rows of a rank's matrix and then its ghosts' rows, all with global columns. Those of each rise from the first
/// that its rank owns, and then from the first of all.
struct GlobalRows {
    const Index* offsets;
    const LocalIndex* columns;

    /// The same row by rising columns: those before the own ones, the own ones, and the rest.
    struct Sorted {
        const LocalIndex* columns;
        Index length;
        Index own;
        Index before;

        KRYLITH_HD LocalIndex operator[](Index k) const {
            return columns[k < before ? own + k : k < before + own ? k - before : k];
        }
    };

    KRYLITH_HD Sorted operator[](Index row) const {
        Sorted sorted{columns + offsets[row], offsets[row + 1] - offsets[row], 0, 0};
        for (Index k = 1; k < sorted.length && sorted.own == 0; ++k) {
            if (sorted.columns[k] < sorted.columns[k - 1]) sorted.own = k;
        }
        while (sorted.own > 0 && sorted.own + sorted.before < sorted.length &&
               sorted.columns[sorted.own + sorted.before] < sorted.columns[0]) {
            ++sorted.before;
        }
        return sorted;
    }
};

/// Over rows: the part of all their columns that it and the row before it share.
struct MeasureLikeness {
    Links links;
    GlobalRows rows;
    double* likeness;

    KRYLITH_HD void operator()(Index row) const {
        likeness[row] = 0;
        const LocalIndex previous = links.towards(row, -1);
        if (previous < 0 || rows.offsets[row + 1] - rows.offsets[row] > longest_sampled_row ||
            rows.offsets[previous + 1] - rows.offsets[previous] > longest_sampled_row) {
            return;
        }
        const GlobalRows::Sorted own = rows[row];
        const GlobalRows::Sorted other = rows[previous];
        Index shared = 0;
        for (Index k = 0, l = 0; k < own.length && l < other.length;) {
            const LocalIndex mine = own[k];
            const LocalIndex theirs = other[l];
            shared += mine == theirs ? 1 : 0;
            k += mine <= theirs ? 1 : 0;
            l += mine >= theirs ? 1 : 0;
        }
        if (shared > 0)
            likeness[row] = static_cast<double>(shared) / static_cast<double>(own.length + other.length - shared);
    }
};

/// Over rows: the first of a node is less like the row before it than its neighbours are, or than is usual in a node.
/// Its place becomes 0, and that of the others -1.
struct FindFirstRows {
    struct Sums {
        double within;  ///< the likeness inside nodes
        double later_rows;
    };
    Links links;
    const double* likeness;
    double least;
    LocalIndex* places;

    KRYLITH_HD void operator()(Index row, Sums& sums) const {
        const auto beside = [&](int side) {
            return links.towards(row, side) < 0 ? 0 : likeness[links.towards(row, side)];
        };
        const double own = likeness[row];
        const bool first = own <= least || own < std::fmin(beside(-1), beside(1));
        places[row] = first ? 0 : -1;
        sums.within += std::fmax(own, beside(1));
        sums.later_rows += first ? 0 : 1;
    }
};

/// Over rows: counts those that come third in a node, or later.
struct CountThirdRows {
    using Sums = double;
    Links links;
    const LocalIndex* places;

    KRYLITH_HD void operator()(Index row, Sums& count) const {
        count += places[row] < 0 && places[links.towards(row, -1)] < 0 ? 1 : 0;
    }
};

/// Over rows: one step of counting on from those. Nodes with the same neighbours run together, and are counted off.
struct CountOn {
    Links links;
    int size;
    bool last;
    const LocalIndex* before;
    LocalIndex* after;

    KRYLITH_HD void operator()(Index row) const {
        const LocalIndex previous = before[row] < 0 ? before[links.towards(row, -1)] : -1;
        after[row] = before[row] >= 0 ? before[row] : previous >= 0 ? (previous + 1) % size : last ? 0 : -1;
    }
};

/// Over rows: the number of unknowns of its node, as far as one step to each side shows. Two steps tell all.
struct MeasureNodes {
    Links links;
    const LocalIndex* places;
    const LocalIndex* before;  ///< null at first
    LocalIndex* lengths;

    KRYLITH_HD void operator()(Index row) const {
        const LocalIndex next = links.towards(row, 1);
        const bool goes_on = next >= 0 && places[next] > 0;
        lengths[row] = !goes_on ? places[row] + 1 : before != nullptr ? before[next] : places[row] + 2;
    }
};

/// A row among those of its node.
struct Member {
    LocalIndex node;
    LocalIndex place;
    LocalIndex length;   ///< of the node
    LocalIndex partner;  ///< the local column of the other row, in a node of two
};

struct MembersFromRuns {
    Links links;
    const LocalIndex* numbers;
    const LocalIndex* places;
    const LocalIndex* lengths;
    Member* members;

    KRYLITH_HD void operator()(Index row) const {
        members[row] = {numbers[row] - places[row], places[row], lengths[row],
                        links.towards(row, places[row] == 0 ? 1 : -1)};
    }
};

/// Over rows: a hash of its columns.
struct SignRows {
    const Index* offsets;
    const LocalIndex* columns;
    const LocalIndex* numbers;
    std::uint64_t* signatures;

    KRYLITH_HD void operator()(Index row) const {
        std::uint64_t sum = 0;
        for (Index k = offsets[row]; k < offsets[row + 1]; ++k) sum += scramble(numbers[columns[k]]);
        signatures[row] = sum;
    }
};

/// Over rows: those with the same columns make a node, unless they are too many for one.
struct MembersFromTwins {
    struct Sums {
        double of_length[4];
    };
    const Index* offsets;
    const LocalIndex* columns;
    const LocalIndex* numbers;
    const std::uint64_t* signatures;
    int size;
    Member* members;

    KRYLITH_HD void operator()(Index row, Sums& sums) const {
        Member member{numbers[row], 0, 1, -1};
        for (Index k = offsets[row]; k < offsets[row + 1]; ++k) {
            const LocalIndex other = columns[k];
            if (other == row || signatures[other] != signatures[row]) continue;
            member = {numbers[other] < member.node ? numbers[other] : member.node,
                      member.place + (numbers[other] < numbers[row] ? 1 : 0), member.length + 1, other};
        }
        if (member.length > size) member = {numbers[row], 0, 1, -1};
        members[row] = member;
        sums.of_length[member.length] += 1;
    }
};

struct Forces {
    double of[3];
};

/// Over the rows of nodes that lack unknowns: the force that each translation of the others puts on it, over its
/// diagonal. That is about -1 along its own component, and 0 along the rest.
template <class T>
struct MeasureForces {
    CsrView<T> a;
    int size;
    const Member* members;
    const Unknown* unknowns;
    const double* units;
    Forces* forces;

    KRYLITH_HD void operator()(Index row) const {
        if (members[row].length == size) return;
        Forces sums{};
        double diagonal = 0;
        for (Index k = a.offsets[row]; k < a.offsets[row + 1]; ++k) {
            const LocalIndex column = a.columns[k];
            const double value = real(a.values[k]) * units[column];
            if (column == row) {
                diagonal = value;
            } else if (unknowns[column].component >= 0) {
                sums.of[unknowns[column].component] += value;
            }
        }
        for (int c = 0; c < 3; ++c) forces[row].of[c] = diagonal != 0 ? sums.of[c] / diagonal : 0;
    }
};

/// Over rows. Those of a whole node are its components in turn. The others take the components, in rising order, along
/// which the forces are lowest; or -1 while there are no forces.
struct ChooseComponents {
    int size;
    const Member* members;
    const Forces* forces;
    Unknown* unknowns;

    KRYLITH_HD void operator()(Index row) const {
        const Member member = members[row];
        unknowns[row] = {member.node, member.length == size ? member.place
                                      : forces == nullptr   ? -1
                                                            : choose(row, member)};
    }

    [[nodiscard]] KRYLITH_HD LocalIndex choose(Index row, Member member) const {
        if (member.length == 1) {
            int best = 0;
            for (int c = 1; c < size; ++c) best = forces[row].of[c] < forces[row].of[best] ? c : best;
            return best;
        }
        const bool leads = member.place == 0;
        const double* first = forces[leads ? row : member.partner].of;
        const double* second = forces[leads ? member.partner : row].of;
        const double xy = first[0] + second[1];
        const double xz = first[0] + second[2];
        const double yz = first[1] + second[2];
        if (xy <= xz && xy <= yz) return leads ? 0 : 1;
        return !leads ? 2 : xz <= yz ? 0 : 1;
    }
};

}  // namespace krylith::solid
