#pragma once

// An entry's *product* is a_ij a_ji / (a_ii a_jj), which no change of units alters. Within a definite field it lies
// between 0 and 1. Any other entry *crosses* from one field to another.

#include "device/csr_view.hpp"
#include "precond/saddle/role.hpp"

namespace krylith::saddle {

/// Over rows. Own columns come first in both matrices, and the ghosts rise with their global numbers.
template <class T>
struct AlignEntries {
    CsrView<T> a;
    const LocalIndex* a_numbers;
    CsrView<T> b;
    const LocalIndex* b_numbers;
    Index owned;
    T* aligned;

    [[nodiscard]] KRYLITH_HD Index key(LocalIndex column, const LocalIndex* numbers) const {
        return column < owned ? column : owned + numbers[column];
    }
    KRYLITH_HD void operator()(Index i) const {
        Index l = b.offsets[i];
        const Index end = b.offsets[i + 1];
        for (Index k = a.offsets[i]; k < a.offsets[i + 1]; ++k) {
            const Index wanted = key(a.columns[k], a_numbers);
            while (l < end && key(b.columns[l], b_numbers) < wanted) ++l;
            aligned[k] = l < end && key(b.columns[l], b_numbers) == wanted ? b.values[l] : T{0};
        }
    }
};

KRYLITH_HD bool crosses(double product) { return product < 0 || product > 1; }

/// Stores the products between primal rows, and each row's sum over those that cross. The first votes are those of
/// `LaplacianTest`.
template <class T>
struct WeighCouplings {
    struct Sums {
        double rows;
        double crossing;
        double laplacians;
    };
    CsrView<T> a;
    const T* mirrors;
    const T* diagonal;  ///< with ghosts, as the roles are
    const Role* roles;
    double* products;
    double* crossing;
    double* votes;

    KRYLITH_HD void operator()(Index i, Sums& sums) const {
        double crossed = 0;
        LaplacianTest test;
        const bool counts = roles[i] == Role::primal && magnitude(diagonal[i]) > 0;
        for (Index k = a.offsets[i]; k < a.offsets[i + 1]; ++k) {
            const Index j = a.columns[k];
            products[k] = 0;
            if (!counts || j == i || roles[j] != Role::primal || magnitude(diagonal[j]) == 0) continue;
            const T own = a.values[k] / diagonal[i];
            const double product = real(own * (conjugate(mirrors[k]) / diagonal[j]));
            products[k] = product;
            crossed += crosses(product) ? std::fabs(product) : 0;
            test.add(real(own), product, are_equal(a.values[k], mirrors[k]));
        }
        crossing[i] = crossed;
        votes[i] = test.passes() ? 1 : -1;
        sums.rows += counts ? 1 : 0;
        sums.crossing += crossed > exactly ? 1 : 0;
        sums.laplacians += test.passes() ? 1 : 0;
    }
};

/// Mends the votes of `LaplacianTest` by those across the symmetric entries. A velocity has one such pressure at most,
/// and its other symmetric entries have both signs. Those of a pressure at a wall all oppose the diagonal.
template <class T>
struct JoinLaplacian {
    CsrView<T> a;
    const T* mirrors;
    const T* diagonal;
    const double* products;
    const double* votes;  ///< with ghosts
    double* next;

    KRYLITH_HD void operator()(Index i) const {
        int yes = 0;
        int no = 0;
        bool opposed = true;
        for (Index k = a.offsets[i]; k < a.offsets[i + 1]; ++k) {
            if (!(products[k] > squared(exactly) && are_equal(a.values[k], mirrors[k]))) continue;
            ++(votes[a.columns[k]] > 0 ? yes : no);
            opposed = opposed && sign_of(a.values[k]) != sign_of(diagonal[i]);
        }
        const bool joins = yes >= 2 ? votes[i] > 0 || 2 * yes >= no || opposed : yes == 1 && no > 0 && opposed;
        next[i] = joins ? 1 : -1;
    }
};

/// The crossing entries weigh the same from either side, so each row of the smaller field has more of them than its
/// neighbours. Between twins of two equal fields, the smaller diagonal or else the later row is the constraint.
template <class T>
struct VoteByCrossing {
    const Index* offsets;
    const LocalIndex* columns;
    const double* products;
    const double* crossing;  ///< with ghosts, as the next two are
    const T* diagonal;
    const LocalIndex* numbers;
    double* votes;

    KRYLITH_HD void operator()(Index i) const {
        double around = 0;
        double strongest = 0;
        Index twin = i;
        for (Index k = offsets[i]; k < offsets[i + 1]; ++k) {
            if (!crosses(products[k])) continue;
            around += std::fabs(products[k]) / crossing[i] * crossing[columns[k]];
            if (std::fabs(products[k]) > strongest) twin = columns[k];
            raise_to(strongest, std::fabs(products[k]));
        }
        bool constraint = crossing[i] > around;
        if (twin != i && std::fabs(crossing[i] - crossing[twin]) < 1e-3 * crossing[i]) {
            const double ratio = magnitude(diagonal[i]) / magnitude(diagonal[twin]);
            constraint = std::fabs(ratio - 1) > exactly ? ratio < 1 : numbers[i] > numbers[twin];
        }
        votes[i] = twin == i ? 0 : constraint ? 1 : -1;
    }
};

/// Moves each vote most of the way to what its neighbours' votes imply.
struct ShareVotes {
    struct Sums {
        double constraints;
        double dissenting;  ///< rows with a tenth of their weight against their vote
    };
    const Index* offsets;
    const LocalIndex* columns;
    const double* products;
    const double* votes;  ///< with ghosts
    double* next;

    KRYLITH_HD void operator()(Index i, Sums& sums) const {
        double implied = 0;
        double total = 0;
        double against = 0;
        for (Index k = offsets[i]; k < offsets[i + 1]; ++k) {
            const double weight = std::sqrt(std::fabs(products[k]));
            const double vote = crosses(products[k]) ? -votes[columns[k]] : votes[columns[k]];
            total += weight;
            implied += weight * vote;
            against += (vote > 0) != (votes[i] > 0) ? weight : 0;
        }
        next[i] = total > 0 ? 0.2 * votes[i] + 0.8 * implied / total : -1;
        sums.constraints += votes[i] > 0 ? 1 : 0;
        sums.dissenting += against > 0.1 * total ? 1 : 0;
    }
};

struct RolesByVotes {
    const double* votes;
    Role* roles;
    KRYLITH_HD void operator()(Index i) const {
        if (roles[i] == Role::primal && votes[i] > 0) roles[i] = Role::constraint;
    }
};

}  // namespace krylith::saddle
