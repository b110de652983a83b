#pragma once

// What a factorisation is likely to cost. The rates are constants, so that every run decides alike. They were measured
// on an H100 and on cores of a 2 GHz Xeon; only their ratios to each other and to a step of an iteration matter.

#include "linalg/sparse/fill_estimate.hpp"

namespace krylith {

struct FactorWork {
    double rows;
    double nonzeros;
    FillEstimate fill;
    bool symmetric;
    bool complex;

    [[nodiscard]] double scalar_bytes() const { return complex ? 16 : 8; }
    /// Of the factors in double precision.
    [[nodiscard]] double bytes() const { return fill.entries * (symmetric ? 1 : 2) * scalar_bytes(); }
    [[nodiscard]] double real_multiply_adds() const {
        return fill.multiply_adds * (symmetric ? 1 : 2) * (complex ? 4 : 1);
    }
};

struct FactorSeconds {
    double analysis;
    double factorisation;
    double solve;

    [[nodiscard]] double set_up() const { return analysis + factorisation; }
};

FactorSeconds cudss_seconds(const FactorWork& work, int ranks);
FactorSeconds mumps_seconds(const FactorWork& work, int ranks);
/// A step of CG with Jacobi on the same machines.
double step_seconds(const FactorWork& work, int ranks, bool on_gpu);

}  // namespace krylith
