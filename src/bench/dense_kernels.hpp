#pragma once

#include <numbers>

#include "linalg/dense/pivot_kernels.hpp"

namespace krylith::bench {

/// Entries in [-1, 1) that do not depend on the layout.
struct NoiseEntries {
    MatrixView<double> local;
    AxisPart rows;
    AxisPart columns;
    std::uint64_t seed;

    KRYLITH_HD void operator()(Index i, Index j) const {
        const Index column = columns.global(static_cast<LocalIndex>(j));
        local(i, j) = noise(seed, (column << 31U) + rows.global(static_cast<LocalIndex>(i)));
    }
};

/// An orthogonal matrix, the Hartley transform with its columns shuffled, times a diagonal one whose entries are
/// spread evenly on a logarithmic scale from 1 to 1 / condition, in no order.
struct ScaledHartley {
    MatrixView<double> local;
    AxisPart rows;
    AxisPart columns;
    Index n;
    const LocalIndex* shuffle;
    double condition;
    bool random_signs;

    KRYLITH_HD void operator()(Index i, Index j) const {
        const Index column = columns.global(static_cast<LocalIndex>(j));
        const Index turns = Index{rows.global(static_cast<LocalIndex>(i))} * shuffle[column] % n;
        const auto size = static_cast<double>(n);
        const double angle = std::numbers::pi * (2 * static_cast<double>(turns) / size + 0.25);
        const double scale = std::pow(condition, -static_cast<double>(column) / std::fmax(size - 1, 1.0));
        local(i, j) = std::sqrt(2 / size) * std::sin(angle) * (random_signs && noise(1, column) < 0 ? -scale : scale);
    }
};

}  // namespace krylith::bench
