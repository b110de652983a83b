#pragma once

#include "device/csr_view.hpp"
#include "linalg/sparse/halo_kernels.hpp"

namespace krylith::amg {

/// x = W b: a sweep from zero.
template <class S>
struct FirstSweep {
    const S* weights;
    const S* b;
    S* x;
    KRYLITH_HD void operator()(Index i) const { x[i] = weights[i] * b[i]; }
};

/// Over rows, then over the places of a halo, whose values are made a second time so that no thread waits for another.
template <class S>
struct FirstSweepAndPack {
    FirstSweep<S> sweep;
    Index rows;
    Outgoing<S> outgoing;
    int vector;

    KRYLITH_HD void operator()(Index i) const {
        if (i < rows) return sweep(i);
        const LocalIndex row = outgoing.rows[i - rows];
        outgoing(i - rows, vector) = sweep.weights[row] * sweep.b[row];
    }
};

/// Over a level's ghosts: adds their rows of P times the next level's vectors.
template <class S>
struct CorrectGhosts {
    CsrView<S> prolongation;
    Block<S> coarse;
    const S* coarse_ghosts;
    Index coarse_ghost_count;
    double gain;
    Block<S> ghosts;

    KRYLITH_HD void operator()(Index row) const {
        for (int j = 0; j < coarse.columns; ++j) {
            Wide<S> sum = 0;
            for (Index k = prolongation.offsets[row]; k < prolongation.offsets[row + 1]; ++k) {
                const Index i = prolongation.columns[k];
                const S x = i < coarse.rows ? coarse(i, j) : coarse_ghosts[j * coarse_ghost_count + i - coarse.rows];
                sum += widen(prolongation.values[k]) * widen(x);
            }
            ghosts(row, j) = ghosts(row, j) + static_cast<S>(gain * sum);
        }
    }
};

/// y = x + damping correction. Null x stands for zeros.
template <class S>
struct AddDamped {
    const S* x;
    const S* correction;
    double damping;
    S* y;
    KRYLITH_HD void operator()(Index i) const {
        y[i] = static_cast<S>(widen(x != nullptr ? x[i] : S{0}) + damping * widen(correction[i]));
    }
};

/// Finishes a product p as y = x + W (b - factor p). Without x and W that is a residual; without b and W, and with
/// a negative factor, a correction.
template <class S>
struct Relax {
    const S* x;
    const S* weights;
    const S* b;
    S* y;
    double factor;

    struct Terms {
        S x;
        S weight;
        S b;
    };

    static Relax sweep(const S* x, const S* weights, const S* b, S* y) { return {x, weights, b, y, 1}; }
    static Relax residual(const S* b, S* r) { return {nullptr, nullptr, b, r, 1}; }
    static Relax correction(S* x, double gain) { return {x, nullptr, nullptr, x, -gain}; }
    static Relax product(S* y) { return {nullptr, nullptr, nullptr, y, -1}; }

    [[nodiscard]] KRYLITH_HD Relax shifted(Index distance) const {
        return {x != nullptr ? x + distance : x, weights, b != nullptr ? b + distance : b, y + distance, factor};
    }

    [[nodiscard]] KRYLITH_HD Terms fetch(LocalIndex row) const {
        return {x != nullptr ? x[row] : S{0}, weights != nullptr ? weights[row] : S{1}, b != nullptr ? b[row] : S{0}};
    }
    [[nodiscard]] KRYLITH_HD S value(Wide<S> sum, Terms terms) const {
        return terms.x + terms.weight * static_cast<S>(widen(terms.b) - factor * sum);
    }
    KRYLITH_HD void operator()(LocalIndex row, Wide<S> sum, Terms terms) const { y[row] = value(sum, terms); }
};

template <class S>
using RelaxAndPack = FinishAndPack<S, Relax<S>>;

template <class S>
struct ScaledWeights {
    const Wide<S>* weights;
    double factor;
    S* scaled;
    KRYLITH_HD void operator()(Index i) const { scaled[i] = static_cast<S>(factor * weights[i]); }
};

/// Two products with RandomSigns, each in units of its row's diagonal.
template <class S>
struct CompareProducts {
    struct Sums {
        double kept;  ///< its squared norm
        double overlap;
        double difference;  ///< likewise
        double outliers;    ///< rows that differ by about as much as their diagonal
    };
    const S* fresh;
    const S* kept;
    const S* weights;
    double gain;

    KRYLITH_HD void operator()(Index i, Sums& sums) const {
        const Wide<S> u = widen(weights[i]) * widen(fresh[i]) * gain;
        const Wide<S> v = widen(weights[i]) * widen(kept[i]);
        sums.kept += squared(v);
        sums.overlap += real(conjugate(v) * u);
        sums.difference += squared(u - v);
        sums.outliers += squared(u - v) < 0.5 ? 0 : 1;
    }
};

}  // namespace krylith::amg
