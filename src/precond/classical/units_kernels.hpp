#pragma once

#include "precond/classical/strength_kernels.hpp"

namespace krylith::classical {

/// Over rows: how far they are from summing to zero, relative to their diagonals. If there is a `relaxed`, it gets the
/// units after a Jacobi sweep on A u = 0.
template <class T>
struct WeighRowSums {
    struct Sums {
        double imbalance;
        double excess;   ///< the part on the far side of zero, which no fixed value or mass term explains
        double opposed;  ///< rows with much in couplings of the diagonal's sign
    };
    Couplings<T> couplings;
    const T* diagonal;
    double* relaxed;

    KRYLITH_HD void operator()(Index row, Sums& sums) const {
        constexpr double damping = 0.6;
        const double unit = couplings.units != nullptr ? couplings.units[row] : 1;
        const double size = magnitude(diagonal[row]);
        double sum = 0;
        if (size > 0 && !couplings.is_hub(row)) {
            const T scale = conjugate(diagonal[row]) / size / (size * unit);
            double total = 0;
            for (Index k = couplings.a.offsets[row], end = couplings.a.offsets[row + 1]; k < end; ++k) {
                const double value = real(couplings.value(row, k) * scale);
                sum += value;
                total += std::fabs(value);
            }
            sums.opposed += (total + sum) / 2 - 1 > 0.1 * (total - 1) + 1e-8 ? 1 : 0;
            sum = std::fmax(-1.0, std::fmin(sum, 1.0));
        }
        sums.imbalance += std::fabs(sum);
        sums.excess += sum < 0 ? -sum : 0;
        if (relaxed != nullptr) relaxed[row] = unit * (1 - damping * sum);
    }
};

/// Over rows. Those that are taken out of the system have a factor of zero.
struct LargestUnit {
    using Maxima = double;
    const double* factors;
    KRYLITH_HD void operator()(Index row, Maxima& largest) const {
        if (factors[row] > 0) raise_to(largest, 1 / factors[row]);
    }
};

struct UndoScaling {
    const double* factors;
    double largest;
    double* units;

    KRYLITH_HD void operator()(Index row) const {
        constexpr double least = 1e-9;  // a coarse level in single precision has to hold its square
        units[row] = factors[row] > 0 ? std::fmax(1 / (factors[row] * largest), least) : 1;
    }
};

/// Over rows: labels from 1 on, for unknowns that come node by node.
template <class T>
struct LabelComponents {
    Index first_row;
    int block_size;
    T* labels;
    KRYLITH_HD void operator()(Index row) const {
        labels[row] = T{static_cast<double>((first_row + row) % block_size + 1)};
    }
};

/// Over coarse unknowns.
template <class T>
struct InheritLabels {
    const T* fine;
    const LocalIndex* members;
    T* coarse;
    KRYLITH_HD void operator()(Index i) const { coarse[i] = fine[members[i]]; }
};

}  // namespace krylith::classical
