#include "precond/direct/factor_cost.hpp"

#include <cmath>

namespace krylith {
namespace {

/// The top of the tree of separators shares out badly.
double gain_of(int ranks) { return std::pow(ranks, 0.75); }

}  // namespace

FactorSeconds cudss_seconds(const FactorWork& work, int ranks) {
    const double arithmetic = work.real_multiply_adds() / 2.5e13 + work.bytes() / 2.2e10;
    return {0.08 + 2.2e-7 * work.rows + 7e-9 * work.nonzeros, 2e-3 + arithmetic / gain_of(ranks),
            5e-4 + 3e-9 * work.rows + work.bytes() / 8e11};
}

// MUMPS turns from minimum fill to nested dissection at 10,000 rows.
FactorSeconds mumps_seconds(const FactorWork& work, int ranks) {
    const double arithmetic = work.real_multiply_adds() / 7e9 + work.bytes() / 3e8 + 1e-6 * work.rows;
    return {1e-3 + (work.rows > 10000 ? 6e-6 : 1e-6) * work.rows + 1.5e-7 * work.nonzeros, arithmetic / gain_of(ranks),
            2e-4 + (work.bytes() / 3e9 + 1e-6 * work.rows) / gain_of(ranks)};
}

double step_seconds(const FactorWork& work, int ranks, bool on_gpu) {
    const double bytes = (work.nonzeros * (work.scalar_bytes() + 4) + 12 * work.rows * work.scalar_bytes()) / ranks;
    return on_gpu ? 1.5e-5 + bytes / 3e12 : 3e-6 + bytes / 1e10;
}

}  // namespace krylith
