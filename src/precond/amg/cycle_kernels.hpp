#pragma once

#include "device/sliced.hpp"

namespace krylith::amg {

/// x = W b: a sweep from zero.
template <class S>
struct FirstSweep {
    const S* weights;
    const S* b;
    S* x;
    KRYLITH_HD void operator()(Index i) const { x[i] = weights[i] * b[i]; }
};

/// Finishes a product p as y = x + W (b - p). Without x and W that is a residual; without b and W, and with
/// the sign turned, a correction.
template <class S>
struct Relax {
    const S* x;
    const S* weights;
    const S* b;
    S* y;
    double sign;

    struct Terms {
        S x;
        S weight;
        S b;
    };

    static Relax sweep(const S* x, const S* weights, const S* b, S* y) { return {x, weights, b, y, 1}; }
    static Relax residual(const S* b, S* r) { return {nullptr, nullptr, b, r, 1}; }
    static Relax correction(S* x) { return {x, nullptr, nullptr, x, -1}; }

    [[nodiscard]] KRYLITH_HD Terms fetch(LocalIndex row) const {
        return {x != nullptr ? x[row] : S{0}, weights != nullptr ? weights[row] : S{1}, b != nullptr ? b[row] : S{0}};
    }
    KRYLITH_HD void operator()(LocalIndex row, Wide<S> sum, Terms terms) const {
        y[row] = terms.x + terms.weight * static_cast<S>(widen(terms.b) - sign * sum);
    }
};

}  // namespace krylith::amg
