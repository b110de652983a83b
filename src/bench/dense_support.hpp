#pragma once

#include <functional>

#include "device/lane.hpp"
#include "linalg/dense/distributed_matrix.hpp"

/// What the dense benchmarks share. All is collective.
namespace krylith::bench {

void fill_with_noise(const Context& context, Lane& lane, const DistributedView<double>& matrix, std::uint64_t seed);

/// A matrix whose singular values are spread evenly, on a logarithmic scale, from 1 to 1 / condition. Unless it is
/// to be positive definite, its left and right singular vectors are unrelated, and LU has to pivot as on noise.
DistributedMatrix<double> conditioned_matrix(const Context& context, const Layout& layout, double condition,
                                             bool definite);

/// The median time of `work` on the slowest rank. It runs for at least `budget` seconds; the first run counts only if
/// it is the only one. `prepare` comes before each run, and is not timed.
double median_seconds(const Context& context, double budget, const std::function<void()>& work,
                      const std::function<void()>& prepare = {});

}  // namespace krylith::bench
