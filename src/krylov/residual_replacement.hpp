#pragma once

#include "krylov/progress.hpp"

namespace krylith {

/// When a recurrence's residual is to be replaced by b - A x (van der Vorst and Ye, 2000): after each drop
/// by a given factor, and now and then regardless, in case rounding keeps it from dropping.
class ReplacementSchedule {
public:
    explicit ReplacementSchedule(double drop) : drop_(drop) {}

    void reset() { residual_ = 0; }

    /// A true answer counts as a replacement made.
    bool due(const Progress& state) {
        const bool first = residual_ == 0;
        if (!first && state.residual * drop_ > residual_ && state.iterations() < iterations_ + patience) return false;
        residual_ = state.residual;
        iterations_ = state.iterations();
        return !first;
    }

private:
    static constexpr Index patience = 400;

    double drop_;
    double residual_ = 0;
    Index iterations_ = 0;
};

/// Whether a replacement moved the residual so far that the search direction no longer fits it.
KRYLITH_HD bool parted(double squared_gap, double squared_norm) { return !(squared_gap <= 0.25 * squared_norm); }

}  // namespace krylith
