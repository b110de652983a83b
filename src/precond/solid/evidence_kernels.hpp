#pragma once

// What single rows tell of the nodes of a matrix.

#include "device/csr_view.hpp"
#include "linalg/operator.hpp"
#include "linalg/sell/stored_rows.hpp"
#include "precond/solid/small_matrix.hpp"

namespace krylith::solid {

/// The nonzeros of a row, by rising local columns.
template <class T>
struct CsrRows {
    CsrView<T> a;

    struct Row {
        const LocalIndex* columns;
        const T* values;
        Index width;
        [[nodiscard]] KRYLITH_HD LocalIndex column(Index k) const { return columns[k]; }
        [[nodiscard]] KRYLITH_HD T value(Index k) const { return values[k]; }
    };
    KRYLITH_HD Row operator[](Index row) const {
        return {a.columns + a.offsets[row], a.values + a.offsets[row], a.offsets[row + 1] - a.offsets[row]};
    }
};

/// The same, with zeros among them.
template <class T>
struct SellRows {
    StoredRows stored;
    const T* values;

    struct Row {
        StoredRow entries;
        const T* values;
        Index width;
        [[nodiscard]] KRYLITH_HD LocalIndex column(Index k) const { return entries.column(k); }
        [[nodiscard]] KRYLITH_HD T value(Index k) const { return values[entries.position(k)]; }
    };
    KRYLITH_HD Row operator[](Index row) const {
        const StoredRow entries = stored.entries(row);
        return {entries, values, entries.width};
    }
};

/// No element makes a longer row, and one thread should not walk it.
inline constexpr Index longest_sampled_row = 1024;

KRYLITH_HD Index sampled_row(Index sample, Index rows) { return static_cast<Index>(scramble(sample) % rows); }

struct Unknown {
    LocalIndex node;
    LocalIndex component;
};

/// A way to number `size` unknowns at every node.
struct RegularOrder {
    static constexpr int count = 2 * (widest - 1);
    int size;
    bool by_components;
    LocalIndex nodes;

    KRYLITH_HD static RegularOrder numbered(int which, Index rows) {
        const int size = 2 + which / 2;
        return {size, which % 2 == 1, static_cast<LocalIndex>(rows % size == 0 ? rows / size : 0)};
    }
    KRYLITH_HD Unknown operator()(LocalIndex number) const {
        return by_components ? Unknown{number % nodes, number / nodes} : Unknown{number / size, number % size};
    }
};

/// What a row is like, if the unknowns are as `locate(column)` says.
struct RowEvidence {
    bool coupled = false;   ///< to any other row
    bool whole = false;     ///< it has all unknowns of each node that it touches
    bool apart = false;     ///< it touches its own component alone
    bool balanced = false;  ///< it touches others, but a translation along them costs no force

    template <class Row, class Locate>
    KRYLITH_HD RowEvidence(const Row& entries, Index row, int size, const double* units, const Locate& locate) {
        if (entries.width > longest_sampled_row) return;
        std::uint64_t hashes[widest] = {};
        double sums[widest] = {};
        double totals[widest] = {};
        for (Index k = 0; k < entries.width; ++k) {
            if (magnitude(entries.value(k)) == 0) continue;
            const LocalIndex column = entries.column(k);
            const Unknown unknown = locate(column);
            const double value = real(entries.value(k)) * (units != nullptr ? units[column] : 1);
            coupled = coupled || column != row;
            hashes[unknown.component] += scramble(unknown.node);
            sums[unknown.component] += value;
            totals[unknown.component] += std::fabs(value);
        }
        const LocalIndex own = locate(static_cast<LocalIndex>(row)).component;
        double force = 0;
        double others = 0;
        whole = coupled;
        for (int c = 0; c < size; ++c) {
            whole = whole && hashes[c] == hashes[0];
            force += c != own ? std::fabs(sums[c]) : 0;
            others += c != own ? totals[c] : 0;
        }
        apart = coupled && others <= 1e-12 * totals[own];
        balanced = coupled && !apart && force < 1e-4 * others;
    }
};

/// Over a sample of rows, for each regular order.
template <class Rows>
struct TryOrders {
    struct Sums {
        double coupled;
        double whole[RegularOrder::count];
        double apart[RegularOrder::count];
        double balanced[RegularOrder::count];
    };
    Rows a;
    RowRange range;
    const LocalIndex* numbers;  ///< the user's, of the local columns
    const double* units;        ///< likewise; may be null

    KRYLITH_HD void operator()(Index element, Sums& sums) const {
        const Index row = sampled_row(element / RegularOrder::count, range.count);
        const auto which = static_cast<int>(element % RegularOrder::count);
        const RegularOrder order = RegularOrder::numbered(which, range.global);
        if (order.nodes == 0 && which > 0) return;
        const RowEvidence found(a[row], row, order.size, units,
                                [&](LocalIndex column) { return order(numbers[column]); });
        sums.coupled += found.coupled && which == 0 ? 1 : 0;
        if (order.nodes == 0) return;
        sums.whole[which] += found.whole ? 1 : 0;
        sums.apart[which] += found.apart ? 1 : 0;
        sums.balanced[which] += found.balanced ? 1 : 0;
    }
};

/// Over a sample of rows, for unknowns that have been found.
template <class T>
struct TryUnknowns {
    struct Sums {
        double coupled;
        double apart;
        double balanced;
    };
    CsrRows<T> a;
    Index rows;
    int size;
    const Unknown* unknowns;
    const double* units;

    KRYLITH_HD void operator()(Index sample, Sums& sums) const {
        const Index row = sampled_row(sample, rows);
        const RowEvidence found(a[row], row, size, units, [&](LocalIndex column) { return unknowns[column]; });
        sums.coupled += found.coupled ? 1 : 0;
        sums.apart += found.apart ? 1 : 0;
        sums.balanced += found.balanced ? 1 : 0;
    }
};

/// Over a sample of rows, with `lanes` threads for the neighbours of each. Another row is *like* it if they share
/// nearly all their columns, and *covers* it if it has nearly all of them and many more.
template <class T>
struct CompareWithNeighbours {
    static constexpr int lanes = 64;
    struct Sums {
        double coupled;
        double like_next;  ///< in the user's order
        double covers;
    };
    SellRows<T> a;
    Index rows;
    const LocalIndex* numbers;

    KRYLITH_HD void operator()(Index element, Sums& sums) const {
        const Index row = sampled_row(element / lanes, rows);
        const auto own = a[row];
        if (own.width > longest_sampled_row || element % lanes >= own.width) return;
        const Index length = nonzeros(own);
        if (length < 2) return;
        sums.coupled += element % lanes == 0 ? 1 : 0;
        for (Index k = element % lanes; k < own.width; k += lanes) {
            const LocalIndex column = own.column(k);
            if (own.value(k) == T{0} || column == row || column >= rows) continue;
            const auto other = a[column];
            if (other.width > longest_sampled_row || !lies_in(own, other, length / 10)) continue;
            const bool longer = 10 * nonzeros(other) > 12 * length;
            sums.covers += longer ? 1 : 0;
            sums.like_next += !longer && numbers[column] == numbers[row] + 1 ? 1 : 0;
        }
    }

    template <class Row>
    KRYLITH_HD static Index nonzeros(const Row& row) {
        Index count = 0;
        for (Index k = 0; k < row.width; ++k) count += row.value(k) != T{0} ? 1 : 0;
        return count;
    }

    template <class Row>
    KRYLITH_HD static bool lies_in(const Row& own, const Row& other, Index misses) {
        for (Index k = 0, l = 0; k < own.width && misses >= 0; ++k) {
            if (own.value(k) == T{0}) continue;
            const LocalIndex column = own.column(k);
            while (l < other.width && (other.value(l) == T{0} || other.column(l) < column)) ++l;
            misses -= l < other.width && other.column(l) == column ? 0 : 1;
        }
        return misses >= 0;
    }
};

/// Over a sample of rows, with the three after each: whether some follow one another with far more columns in common
/// than others do, as those of a node would.
template <class T>
struct CompareWithNextRows {
    struct Sums {
        double tried;
        double stepped;
    };
    SellRows<T> a;
    Index rows;

    KRYLITH_HD void operator()(Index sample, Sums& sums) const {
        const Index row = sampled_row(sample, rows);
        if (row + 3 >= rows) return;
        double least = 1;
        double most = 0;
        for (int step = 0; step < 3; ++step) {
            const double shared = likeness(a[row + step], a[row + step + 1]);
            least = std::fmin(least, shared);
            raise_to(most, shared);
        }
        sums.tried += 1;
        sums.stepped += most > 0.42 && most > 1.3 * least ? 1 : 0;
    }

    template <class Row>
    KRYLITH_HD static double likeness(const Row& one, const Row& other) {
        if (one.width > longest_sampled_row || other.width > longest_sampled_row) return 0;
        double shared = 0;
        double all = 0;
        for (Index k = 0, l = 0;; all += 1) {
            while (k < one.width && one.value(k) == T{0}) ++k;
            while (l < other.width && other.value(l) == T{0}) ++l;
            if (k == one.width && l == other.width) return shared / std::fmax(all, 1.0);
            const LocalIndex mine = k < one.width ? one.column(k) : INT32_MAX;
            const LocalIndex theirs = l < other.width ? other.column(l) : INT32_MAX;
            shared += mine == theirs ? 1 : 0;
            k += mine <= theirs ? 1 : 0;
            l += mine >= theirs ? 1 : 0;
        }
    }
};

/// Over rows: their numbers, from the user's if there are any.
struct NumberRows {
    const LocalIndex* given;
    Index first;
    LocalIndex* numbers;

    KRYLITH_HD void operator()(Index row) const {
        numbers[row] = given != nullptr ? given[row] : static_cast<LocalIndex>(first + row);
    }
};

/// Over rows: the constant 1 under a scaling.
struct InvertScaling {
    const double* factors;
    double* units;
    KRYLITH_HD void operator()(Index row) const { units[row] = factors[row] != 0 ? 1 / factors[row] : 0; }
};

}  // namespace krylith::solid
