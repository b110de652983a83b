#pragma once

#include "linalg/sell/stored_rows.hpp"

namespace krylith::classical {

/// Over a sample of rows.
template <class T>
struct SampleRows {
    struct Sums {
        double coupled;
        double one_sided;  ///< the couplings differ from their mirror images by most of their size
        double stretched;  ///< a coupling of the diagonal's sign is large enough to pass for strong
        double uneven;     ///< a third of the couplings are tiny
        double dwarfed;    ///< the strongest neighbour has far stronger couplings of its own
    };
    static constexpr int longest_row = 160;

    StoredRows stored;
    const T* values;
    bool hermitian;

    /// The largest magnitude off a row's diagonal, and its entry in one column.
    struct Neighbour {
        double largest = 0;
        T mirrored = 0;
    };

    /// Nothing is known of another rank's row, and a hub's is not walked.
    [[nodiscard]] KRYLITH_HD bool look_at(Index other, Index row, Neighbour& seen) const {
        if (other >= stored.rows) return false;
        const StoredRow entries = stored.entries(other);
        if (entries.width > longest_row) return false;
        for (Index k = 0; k < entries.width; ++k) {
            const LocalIndex column = entries.column(k);
            const T value = values[entries.position(k)];
            if (column == row) seen.mirrored += value;
            if (column != other) raise_to(seen.largest, magnitude(value));
        }
        return seen.largest > 0;
    }

    KRYLITH_HD void operator()(Index sample, Sums& sums) const {
        const auto row = static_cast<Index>(scramble(sample) % static_cast<std::uint64_t>(stored.rows));
        const StoredRow entries = stored.entries(row);
        if (entries.width > longest_row) return;
        T diagonal = 0;
        double largest = 0;
        double total = 0;
        Index strongest = row;
        for (Index k = 0; k < entries.width; ++k) {
            const T value = values[entries.position(k)];
            if (entries.column(k) == row) {
                diagonal += value;  // padding may name the diagonal too
                continue;
            }
            if (magnitude(value) > largest) strongest = entries.column(k);
            raise_to(largest, magnitude(value));
            total += magnitude(value);
        }
        if (!(total > 0.2 * magnitude(diagonal)) || diagonal == T{0}) return;

        const T direction = conjugate(diagonal) / magnitude(diagonal);
        double of_own_sign = 0;
        double difference = 0;
        double both = 0;
        int couplings = 0;
        int tiny = 0;
        for (Index k = 0; k < entries.width; ++k) {
            const T value = values[entries.position(k)];
            const LocalIndex column = entries.column(k);
            if (column == row || magnitude(value) <= 1e-12 * largest) continue;
            raise_to(of_own_sign, real(value * direction));
            ++couplings;
            tiny += magnitude(value) < 0.02 * largest ? 1 : 0;
            if (Neighbour seen; !hermitian && look_at(column, row, seen)) {
                difference += magnitude(value - seen.mirrored);
                both += magnitude(value) + magnitude(seen.mirrored);
            }
        }
        Neighbour seen;
        sums.coupled += 1;
        sums.one_sided += difference > 0.6 * both ? 1 : 0;
        sums.stretched += of_own_sign > std::fmax(0.3 * largest, 0.15 * magnitude(diagonal)) ? 1 : 0;
        sums.uneven += 10 * tiny > 3 * couplings ? 1 : 0;
        sums.dwarfed += look_at(strongest, row, seen) && seen.largest > 10 * largest ? 1 : 0;
    }
};

}  // namespace krylith::classical
