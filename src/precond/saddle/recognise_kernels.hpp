#pragma once

#include "linalg/sell/stored_rows.hpp"
#include "precond/saddle/role.hpp"

namespace krylith::saddle {

/// What a row or a column was before the scaling. A fixed row has zeros for its units.
template <class T>
struct Original {
    T diagonal;
    double row_unit;
    double column_unit;
};

template <class T>
struct RestoreDiagonal {
    struct Sums {
        double positive;
        double negative;
        double zero;
    };
    const T* diagonal;
    const double* rows;  ///< both are null without a scaling
    const double* columns;
    Original<T>* originals;

    KRYLITH_HD void operator()(Index i, Sums& sums) const {
        const bool fixed = rows != nullptr && rows[i] == 0;
        const double row_unit = rows == nullptr ? 1 : fixed ? 0 : 1 / rows[i];
        const double column_unit = rows == nullptr ? 1 : fixed ? 0 : 1 / columns[i];
        const T restored = magnitude(diagonal[i]) > rounding ? diagonal[i] * row_unit * column_unit : T{0};
        originals[i] = {restored, row_unit, column_unit};
        sums.positive += sign_of(restored) > 0 ? 1 : 0;
        sums.negative += sign_of(restored) < 0 ? 1 : 0;
        sums.zero += sign_of(restored) == 0 && !fixed ? 1 : 0;
    }
};

/// Rows with the usual sign on the diagonal are *primal*, and the others constraints. Each kind is sampled at a rate of
/// its own. Mirror images on other ranks are left out.
template <class T>
struct SampleRows {
    struct Sums {
        double constraints;  ///< with a mirror image in reach
        double mirrored;     ///< those whose row is like their column
        double primal;
        double unsound;   ///< a coupling to another primal row outweighs both diagonals
        double balanced;  ///< the entries in primal columns cancel
        double touching;
        double gradient;  ///< those in the constraints' columns cancel
        double paired;    ///< primal rows with a mirror image in reach
        double wide;      ///< with four at least, as in the mass matrix of an element
        double pure;      ///< some entries cross (see coupling_kernels.hpp), and the others are symmetric
        double skew;      ///< most entries are the negatives of their images
        double laplacians;
    };
    static constexpr int most_images = 128;  ///< that are sought for a row
    static constexpr int longest_search = 1024;

    StoredRows stored;
    const T* values;
    const Original<T>* originals;  ///< with ghosts
    Index first_row;
    int usual_sign;
    double primal_rate;
    double constraint_rate;

    struct Row {
        T to_primal = 0;
        T to_constraints = 0;
        double constraint_sizes = 0;
        double overlap = 0;  ///< with the images
        double squares = 0;
        double image_squares = 0;
        int pairs = 0;
        int symmetric = 0;
        int skew = 0;
        int heavy = 0;  ///< symmetric, and far beyond both diagonals
        LaplacianTest laplacian{};
        bool unsound = false;
    };

    [[nodiscard]] KRYLITH_HD bool is_primal(Index i) const { return sign_of(originals[i].diagonal) == usual_sign; }

    KRYLITH_HD void compare(Index i, Index j, T scaled, Row& row) const {
        const StoredRow other = stored.entries(j);
        if (other.width > longest_search) return;
        T scaled_image = 0;
        for (Index k = 0; k < other.width; ++k) scaled_image += other.column(k) == i ? values[other.position(k)] : T{0};
        const T value = scaled * originals[i].row_unit * originals[j].column_unit;
        const T image = scaled_image * originals[j].row_unit * originals[i].column_unit;
        if (!is_primal(i) && (is_primal(j) || sign_of(originals[j].diagonal) == 0)) {
            row.overlap += real(value * conjugate(image));
            row.squares += squared(value);
            row.image_squares += squared(image);
        }
        if (!is_primal(i) || !is_primal(j)) return;
        const T own = value / originals[i].diagonal;
        const double product = real(own * (image / originals[j].diagonal));
        if (std::fabs(product) < squared(exactly) && magnitude(own) < exactly) return;
        const bool symmetric = are_equal(value, image) || are_equal(value, conjugate(image));
        row.pairs += 1;
        row.symmetric += symmetric ? 1 : 0;
        row.skew += are_equal(value, -conjugate(image)) ? 1 : 0;
        row.heavy += symmetric && product > 100 ? 1 : 0;
        row.laplacian.add(real(own), product, symmetric);
        row.unsound = row.unsound || product > 1;
    }

    KRYLITH_HD void operator()(Index i, Sums& sums) const {
        const bool primal = is_primal(i);
        if (originals[i].row_unit == 0) return;
        if (std::fabs(noise(3, first_row + i)) > (primal ? primal_rate : constraint_rate)) return;
        const StoredRow entries = stored.entries(i);
        if (entries.width > longest_search) return;
        const Index step = entries.width <= most_images ? 1 : entries.width / 32;
        Row row;
        bool alone = true;
        for (Index k = 0; k < entries.width; ++k) {
            const Index j = entries.column(k);
            const T scaled = values[entries.position(k)];
            if (scaled == T{0}) continue;
            const T value = scaled * originals[i].row_unit * originals[j].column_unit;
            (is_primal(j) ? row.to_primal : row.to_constraints) += value;
            row.constraint_sizes += is_primal(j) ? 0 : magnitude(value);
            alone = alone && j == i;
            if (j != i && j < stored.rows && k % step == 0) compare(i, j, scaled, row);
        }
        if (!alone) primal ? count_primal(row, magnitude(originals[i].diagonal), sums) : count_constraint(row, sums);
    }

    KRYLITH_HD static void count_constraint(const Row& row, Sums& sums) {
        if (row.squares == 0) return;
        const double both = std::sqrt(row.squares) * std::sqrt(row.image_squares);
        sums.constraints += 1;
        sums.mirrored += std::fabs(row.overlap) > 0.5 * both ? 1 : 0;
    }

    KRYLITH_HD static void count_primal(const Row& row, double diagonal, Sums& sums) {
        sums.primal += 1;
        sums.unsound += row.unsound ? 1 : 0;
        sums.balanced += magnitude(row.to_primal) < 0.05 * diagonal ? 1 : 0;
        sums.touching += row.constraint_sizes > 0 ? 1 : 0;
        sums.gradient += magnitude(row.to_constraints) < 0.05 * row.constraint_sizes ? 1 : 0;
        sums.paired += row.pairs > 0 ? 1 : 0;
        sums.wide += row.pairs >= 4 ? 1 : 0;
        sums.pure += row.skew + row.heavy > 0 && row.skew + row.symmetric == row.pairs ? 1 : 0;
        sums.skew += row.skew > 0.6 * row.pairs ? 1 : 0;
        sums.laplacians += row.laplacian.passes() ? 1 : 0;
    }
};

}  // namespace krylith::saddle
