#pragma once

#include "device/kernel.hpp"

namespace krylith {

/// The entries of a sketch. The norms in a space of d dimensions are kept to within about the root of d over this.
inline constexpr int sketch_length = 256;

/// A CountSketch (Clarkson and Woodruff, 2013) in a fixed order: each row goes into one entry, with a random sign. The
/// rows are cut into runs of the sketch's length, each turned by a random amount, so that threads read side by side.
/// It runs over the entries of several partial sketches, each of which takes `runs` runs.
template <class T>
struct SketchRuns {
    const T* x;
    Index rows;
    Index first_row;
    Index runs;
    T* partial;

    KRYLITH_HD void operator()(Index i) const {
        const Index first = i / sketch_length * runs * sketch_length;
        T sum = 0;
        for (Index run = 0; run < runs; ++run) {
            const Index start = first + run * sketch_length;
            const std::uint64_t key = scramble(first_row + start);
            const auto place = static_cast<unsigned>((i + key) % sketch_length);
            const double sign = (scramble(key + place) >> 63U) != 0 ? 1 : -1;
            if (start + place < rows) sum += x[start + place] * sign;
        }
        partial[i] = sum;
    }
};

/// x = own x + Σ weights vectors, for vectors that lie anywhere
template <class T>
struct AddCombination {
    static constexpr int most = 32;
    static constexpr int group = 4;  ///< whose reads are under way together; `count` is a multiple
    T* x;
    T own;
    int count = 0;
    const T* vectors[most] = {};
    T weights[most] = {};

    KRYLITH_HD void operator()(Index i) const {
        T sum = own * x[i];
        // With a fixed bound the arrays stay among a GPU's parameters.
        for (int first = 0; first < most; first += group) {
            if (first >= count) break;
            for (int j = first; j < first + group; ++j) sum += weights[j] * vectors[j][i];
        }
        x[i] = sum;
    }
};

/// Takes x from the scaling of one matrix's columns to that of another's. Null stands for ones.
template <class T>
struct ChangeUnits {
    T* x;
    const double* from;
    const double* to;

    KRYLITH_HD void operator()(Index i) const {
        const double next = to != nullptr ? to[i] : 1;
        x[i] = next == 0 ? T{0} : x[i] * ((from != nullptr ? from[i] : 1) / next);
    }
};

/// y = x / |divisors|. Null stands for ones.
template <class T>
struct OverSizes {
    const T* x;
    const T* divisors;
    T* y;

    KRYLITH_HD void operator()(Index i) const { y[i] = divisors != nullptr ? x[i] / magnitude(divisors[i]) : x[i]; }
};

}  // namespace krylith
