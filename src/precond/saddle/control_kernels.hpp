#pragma once

#include "linalg/distributed/emit_kernels.hpp"
#include "precond/saddle/role.hpp"

namespace krylith::saddle {

/// What a primal unknown offers to a multiplier whose state it may be.
struct Candidate {
    LocalIndex multiplier;  ///< its global number, or -1
    float score;
};

/// 1 / √ of each row's largest entry.
template <class T>
struct WeighByLargest {
    CsrView<T> b;
    double* weights;
    KRYLITH_HD void operator()(Index j) const {
        double largest = 0;
        for (Index k = b.offsets[j]; k < b.offsets[j + 1]; ++k) raise_to(largest, magnitude(b.values[k]));
        weights[j] = largest > 0 ? 1 / std::sqrt(largest) : 0;
    }
};

/// Over primal unknowns. A state's row of G is that of a differential operator: one entry stands out, and the others
/// cancel it. A control's row may look so too, but it is then like its row of F.
template <class T>
struct NameCandidates {
    using Sums = double;
    CsrView<T> f;
    CsrView<T> g;
    const double* weights;  ///< of G's columns, as the numbers are
    const LocalIndex* numbers;
    Candidate* candidates;

    /// The sum of a row's entries, and that of their sizes, in units of one of them.
    struct Shape {
        double sum = 0;
        double sizes = 0;
        KRYLITH_HD Shape(CsrView<T> a, Index i, T unit) {
            for (Index k = a.offsets[i]; k < a.offsets[i + 1] && magnitude(unit) > 0; ++k) {
                sum += real(a.values[k] / unit);
                sizes += magnitude(a.values[k] / unit);
            }
        }
    };

    KRYLITH_HD void operator()(Index i, Sums& count) const {
        Index main = -1;
        double largest = 0;
        for (Index k = g.offsets[i]; k < g.offsets[i + 1]; ++k) {
            const double size = magnitude(g.values[k]) * weights[g.columns[k]];
            if (size > largest) main = k;
            raise_to(largest, size);
        }
        candidates[i] = {-1, 0};
        if (main < 0) return;
        T diagonal = 0;
        for (Index k = f.offsets[i]; k < f.offsets[i + 1]; ++k) diagonal = f.columns[k] == i ? f.values[k] : diagonal;
        const Shape coupling(g, i, g.values[main]);
        const Shape own(f, i, diagonal);
        const bool cancels = coupling.sizes - coupling.sum > 1e-3;
        const double unlike = std::fabs(coupling.sum - own.sum) + std::fabs(coupling.sizes - own.sizes);
        candidates[i] = {numbers[g.columns[main]], static_cast<float>((cancels ? 1 : 1e-4) * (unlike + 1e-3))};
        count += cancels && unlike > 1e-3 ? 1 : 0;
    }
};

/// A multiplier's row has ±1 for its best candidate, so that the state equation gets a positive diagonal.
template <class T>
struct ChooseStates {
    CsrView<T> b;
    const Candidate* candidates;  ///< of B's columns, as the numbers are
    const LocalIndex* numbers;
    Index first_row;

    KRYLITH_HD void operator()(Index j, Emit<T>& emit) const {
        Index best = -1;
        double score = 0;
        for (Index k = b.offsets[j]; k < b.offsets[j + 1]; ++k) {
            const Candidate candidate = candidates[b.columns[k]];
            if (candidate.multiplier != first_row + j || candidate.score <= score) continue;
            best = k;
            score = candidate.score;
        }
        if (best >= 0) emit(numbers[b.columns[best]], T{sign_of(b.values[best]) < 0 ? -1.0 : 1.0});
    }
};

/// D⁻¹ for the controls, and zero for the states.
struct WeighControls {
    const Index* state_offsets;  ///< a state's row has an entry
    const double* inverse_diagonal;
    double* weights;
    KRYLITH_HD void operator()(Index i) const {
        weights[i] = state_offsets[i + 1] > state_offsets[i] ? 0 : inverse_diagonal[i];
    }
};

/// The diagonal of Q = B_c D⁻¹ G_c - C.
template <class T>
struct MeasureControls {
    struct Sums {
        double controls;
        double observed;
    };
    CsrView<T> b;
    const double* weights;  ///< with ghosts
    const T* c_diagonal;
    const T* m_diagonal;
    double* q_diagonal;

    KRYLITH_HD void operator()(Index j, Sums& sums) const {
        double total = magnitude(c_diagonal[j]);
        for (Index k = b.offsets[j]; k < b.offsets[j + 1]; ++k) total += weights[b.columns[k]] * squared(b.values[k]);
        q_diagonal[j] = total;
        sums.controls += total;
        sums.observed += magnitude(m_diagonal[j]);
    }
};

/// Turns the diagonal of Q into Σ = √(Q / M), and gives its root too. A state that is hardly observed takes `usual`.
template <class T>
struct FindShifts {
    const T* m_diagonal;
    double usual;
    double* shifts;
    double* roots;

    KRYLITH_HD void operator()(Index j) const {
        const double observed = magnitude(m_diagonal[j]);
        shifts[j] = observed > 0 ? std::sqrt(shifts[j] / observed) : usual;
        roots[j] = std::sqrt(shifts[j]);
    }
};

}  // namespace krylith::saddle
