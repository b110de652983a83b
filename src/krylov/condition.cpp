#include "krylov/condition.hpp"

#include <algorithm>

#include "core/normalise.hpp"

namespace krylith {
namespace {

template <class T>
struct Triangle {
    Block<T> entries;
    int band;

    /// x = R x, or R⁻¹ x
    void apply(std::vector<T>& x, bool inverse) const {
        const int n = entries.columns;
        for (int step = 0; step < n; ++step) {
            const int j = inverse ? n - 1 - step : step;
            const T weight = inverse ? -x[j] / entries(j, j) : x[j];
            for (int i = std::max(0, j - band); i < j; ++i) x[i] += entries(i, j) * weight;
            x[j] = inverse ? -weight : entries(j, j) * weight;
        }
    }

    /// x = Rᴴ x, or R⁻ᴴ x
    void apply_adjoint(std::vector<T>& x, bool inverse) const {
        const int n = entries.columns;
        for (int step = 0; step < n; ++step) {
            const int j = inverse ? step : n - 1 - step;
            T above = 0;
            for (int i = std::max(0, j - band); i < j; ++i) above += conjugate(entries(i, j)) * x[i];
            const T diagonal = conjugate(entries(j, j));
            x[j] = inverse ? (x[j] - above) / diagonal : x[j] * diagonal + above;
        }
    }
};

/// ‖left right⁻¹‖, by the power method.
template <class T>
double norm_of_quotient(const Triangle<T>& left, const Triangle<T>& right, int order) {
    constexpr int steps = 6;
    std::vector<T> x(order);
    for (int i = 0; i < order; ++i) x[i] = noise(1, i);
    double length = 0;
    for (int step = 0; step < steps; ++step) {
        right.apply(x, true);
        left.apply(x, false);
        normalise(x);
        left.apply_adjoint(x, false);
        right.apply_adjoint(x, true);
        length = normalise(x);
    }
    return length;
}

}  // namespace

template <class T>
double condition_of_triangles(Block<T> r, Block<T> u, int band) {
    const Triangle<T> images{r, band};
    const Triangle<T> inputs{u, band};
    const double condition = norm_of_quotient(images, inputs, r.columns) * norm_of_quotient(inputs, images, r.columns);
    return std::isfinite(condition) ? condition : 0;
}

void LanczosRecord::restart() {
    earlier_ = condition();
    columns_.set(0);
}

double LanczosRecord::condition() const {
    constexpr int band = LanczosFactor::band;
    const int n = columns_.get();
    if (n == 0) return earlier_;
    std::vector<double> entries = entries_.download(Index{band + 1} * n);
    // With columns that overlap, entry (i, j) of the block is that of the band.
    return std::max(earlier_, condition_of_triangles<double>({entries.data() + band, n, n, band}, {}, band));
}

#define INSTANTIATE(T) template double condition_of_triangles(Block<T>, Block<T>, int);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
