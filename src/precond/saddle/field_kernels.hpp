#pragma once

#include "device/csr_view.hpp"
#include "precond/saddle/role.hpp"

namespace krylith::saddle {

enum class Diagonal : int { alone, positive, negative, zero };

template <class T>
struct ClassifyDiagonals {
    struct Sums {
        double positive;
        double negative;
        double faint_positive;  ///< of the size of rounding
        double faint_negative;
    };
    CsrView<T> a;
    bool faint_is_zero;
    Diagonal* kinds;

    KRYLITH_HD void operator()(Index i, Sums& sums) const {
        T diagonal = 0;
        double largest = 0;
        for (Index k = a.offsets[i], end = a.offsets[i + 1]; k < end; ++k) {
            a.columns[k] == i ? void(diagonal = a.values[k]) : raise_to(largest, magnitude(a.values[k]));
        }
        const bool faint = magnitude(diagonal) < rounding * largest;
        const int sign = largest == 0 || (faint && faint_is_zero) ? 0 : sign_of(diagonal);
        kinds[i] = largest == 0 ? Diagonal::alone
                   : sign > 0   ? Diagonal::positive
                   : sign < 0   ? Diagonal::negative
                                : Diagonal::zero;
        sums.positive += sign > 0 ? 1 : 0;
        sums.negative += sign < 0 ? 1 : 0;
        sums.faint_positive += faint && sign > 0 ? 1 : 0;
        sums.faint_negative += faint && sign < 0 ? 1 : 0;
    }
};

/// A row whose diagonal is zero or has the rarer sign is a constraint. But a zero that touches no usual row is an
/// orphan.
struct RolesByDiagonal {
    struct Sums {
        double orphans;
        double long_rows;
    };
    const Index* offsets;
    const LocalIndex* columns;
    const Diagonal* kinds;  ///< with ghosts
    Diagonal usual;
    double long_row;     ///< a longer constraint is of the border
    double long_orphan;  ///< and so is a longer orphan
    Role* roles;

    KRYLITH_HD void operator()(Index i, Sums& sums) const {
        roles[i] = kinds[i] == Diagonal::alone ? Role::isolated : Role::primal;
        if (kinds[i] == Diagonal::alone || kinds[i] == usual) return;
        bool orphan = kinds[i] == Diagonal::zero;
        for (Index k = offsets[i]; k < offsets[i + 1] && orphan; ++k) orphan = kinds[columns[k]] != usual;
        const bool is_long = static_cast<double>(offsets[i + 1] - offsets[i]) > (orphan ? long_orphan : long_row);
        roles[i] = is_long ? Role::border : orphan ? Role::orphan : Role::constraint;
        sums.orphans += orphan ? 1 : 0;
        sums.long_rows += is_long ? 1 : 0;
    }
};

/// An orphan beside a constraint is primal, as a state is that is not observed, or a circuit's node between two voltage
/// sources. One beside that is a constraint again. The `last` sweep makes all that are left primal.
struct PlaceOrphans {
    struct Sums {
        double placed;
        double left;
    };
    const Index* offsets;
    const LocalIndex* columns;
    const Role* roles;  ///< with ghosts
    bool last;
    Role* next;

    KRYLITH_HD void operator()(Index i, Sums& sums) const {
        next[i] = roles[i];
        if (roles[i] != Role::orphan) return;
        Role role = last ? Role::primal : Role::orphan;
        for (Index k = offsets[i]; k < offsets[i + 1] && role == Role::orphan; ++k) {
            const Role other = roles[columns[k]];
            role = other == Role::constraint ? Role::primal : other == Role::primal ? Role::constraint : Role::orphan;
        }
        next[i] = role;
        (role == Role::orphan ? sums.left : sums.placed) += 1;
    }
};

struct CountRoles {
    struct Sums {
        double primal;
        double constraints;
        double border;
        double touching;  ///< primal rows with an entry in a constraint's column
    };
    const Index* offsets;
    const LocalIndex* columns;
    const Role* roles;  ///< with ghosts

    KRYLITH_HD void operator()(Index i, Sums& sums) const {
        sums.constraints += roles[i] == Role::constraint ? 1 : 0;
        sums.border += roles[i] == Role::border ? 1 : 0;
        if (roles[i] != Role::primal) return;
        bool touches = false;
        for (Index k = offsets[i + 1]; k-- > offsets[i] && !touches;) touches = roles[columns[k]] == Role::constraint;
        sums.primal += 1;
        sums.touching += touches ? 1 : 0;
    }
};

template <class T>
struct CountField {
    struct Sums {
        double rows;  ///< neither isolated nor of the border
        double constraints;
    };
    const T* labels;
    const Role* roles;
    int label;

    KRYLITH_HD void operator()(Index i, Sums& sums) const {
        if (real(labels[i]) != label) return;
        sums.rows += roles[i] == Role::primal || roles[i] == Role::constraint ? 1 : 0;
        sums.constraints += roles[i] == Role::constraint ? 1 : 0;
    }
};

template <class T>
struct RolesByField {
    const T* labels;
    unsigned constraints;  ///< a bit for each field
    Role* roles;

    KRYLITH_HD void operator()(Index i) const {
        if (roles[i] != Role::primal && roles[i] != Role::constraint) return;
        roles[i] = (constraints >> static_cast<unsigned>(real(labels[i])) & 1U) != 0 ? Role::constraint : Role::primal;
    }
};

struct MarkRole {
    const Role* roles;
    Role role;
    Index* marks;
    KRYLITH_HD void operator()(Index i) const { marks[i] = roles[i] == role ? 1 : 0; }
};

struct CountChangedRows {
    using Sums = double;
    const Diagonal* kinds;
    const Role* roles;
    KRYLITH_HD void operator()(Index i, Sums& changed) const {
        changed += (kinds[i] == Diagonal::alone) != (roles[i] == Role::isolated) ? 1 : 0;
    }
};

}  // namespace krylith::saddle
