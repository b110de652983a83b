#pragma once

#include "device/kernel.hpp"

namespace krylith::boundary {

/// weights = 1 / √|diagonal|. Beside a zero, any entry is large.
template <class T>
struct WeighByDiagonal {
    const T* diagonal;
    double* weights;

    KRYLITH_HD void operator()(Index i) const {
        const double size = magnitude(diagonal[i]);
        weights[i] = size > 0 ? 1 / std::sqrt(size) : 1e100;
    }
};

/// What a row is like in both matrices. An *isolated* one has only a diagonal in each.
enum class Row {
    coupled,
    penalty,  ///< its coupling in A is negligible, in any units
    fixed,    ///< whatever the other rows are like
    unused,   ///< empty in both
    ones,     ///< isolated, with equal entries
    unit_stiffness,
    unit_mass,
    isolated
};

template <class T>
struct Rows {
    const T* a_diagonal;
    const double* weights;
    const double* a_others;  ///< the norms off the diagonal, under those weights of the columns
    const T* m_diagonal;     ///< null stands for the identity
    const double* m_others;
    int a_exponent;
    int m_exponent;

    /// In the user's units.
    [[nodiscard]] KRYLITH_HD T mass(Index i) const {
        return m_diagonal != nullptr ? times_power_of_two(m_diagonal[i], m_exponent) : T{1};
    }
    [[nodiscard]] KRYLITH_HD bool couples_by_mass(Index i) const { return m_diagonal != nullptr && m_others[i] > 0; }
    [[nodiscard]] KRYLITH_HD bool is_massless(Index i) const { return mass(i) == T{0} && !couples_by_mass(i); }

    [[nodiscard]] KRYLITH_HD Row kind(Index i) const {
        const T stiffness = times_power_of_two(a_diagonal[i], a_exponent);
        if (a_others[i] > 0) return a_others[i] * weights[i] <= 1e-3 ? Row::penalty : Row::coupled;
        if (stiffness == T{0}) return is_massless(i) ? Row::unused : Row::coupled;
        if (is_massless(i)) return Row::fixed;
        // An assembly may add a 1 for each cell that shares the unknown. Other such rows may be modal coordinates.
        const bool counts_cells = magnitude(stiffness) <= 100 && stiffness == T{std::round(real(stiffness))};
        if (couples_by_mass(i)) return counts_cells ? Row::fixed : Row::coupled;
        return stiffness == mass(i) ? Row::ones
               : stiffness == T{1}  ? Row::unit_stiffness
               : mass(i) == T{1}    ? Row::unit_mass
                                    : Row::isolated;
    }
};

template <class T>
struct Survey {
    struct Sums {
        // Of the rows that A couples:
        double coupled;
        double negative;
        double consistent;  ///< M couples them too
        double unit;        ///< their mass is 1
        double with_mass;
        double stiffnesses;  ///< the sums of the logarithms
        double masses;
        // Of the isolated ones:
        double ones;
        double unit_stiffness;
        double unit_mass;
        double isolated;
    };
    Rows<T> rows;

    KRYLITH_HD void operator()(Index i, Sums& sums) const {
        const Row kind = rows.kind(i);
        sums.ones += kind == Row::ones ? 1 : 0;
        sums.unit_stiffness += kind == Row::unit_stiffness ? 1 : 0;
        sums.unit_mass += kind == Row::unit_mass ? 1 : 0;
        sums.isolated += kind == Row::isolated ? 1 : 0;
        if (kind != Row::coupled || rows.a_others[i] == 0) return;
        const double stiffness = magnitude(rows.a_diagonal[i]);
        const double mass = magnitude(rows.mass(i));
        sums.coupled += 1;
        sums.negative += real(rows.a_diagonal[i]) < 0 ? 1 : 0;
        sums.consistent += rows.couples_by_mass(i) ? 1 : 0;
        sums.unit += mass == 1 ? 1 : 0;
        sums.with_mass += mass > 0 ? 1 : 0;
        sums.stiffnesses += stiffness > 0 ? std::log(stiffness) : 0;
        sums.masses += mass > 0 ? std::log(mass) : 0;
    }
};

/// free = 0 in the rows that are left out, and 1 in the others
template <class T>
struct Mark {
    struct Sums {
        double left_out;
        // Of those:
        double with_mass;
        double unfit;  ///< A has anything but a positive diagonal there
        double unused;
    };
    Rows<T> rows;
    Row last_left_out;  ///< from `fixed` on
    double heavy;       ///< the least mass that is a penalty
    double* free;

    KRYLITH_HD void operator()(Index i, Sums& sums) const {
        const Row kind = rows.kind(i);
        const bool out =
            kind == Row::penalty ? magnitude(rows.mass(i)) >= heavy : kind >= Row::fixed && kind <= last_left_out;
        free[i] = out ? 0 : 1;
        if (!out) return;
        sums.left_out += 1;
        sums.with_mass += rows.is_massless(i) ? 0 : 1;
        sums.unused += kind == Row::unused ? 1 : 0;
        sums.unfit += kind == Row::penalty || real(rows.a_diagonal[i]) <= 0 ? 1 : 0;
    }
};

}  // namespace krylith::boundary
