#pragma once

#include "core/stopwatch.hpp"
#include "solver/driver.hpp"

namespace krylith {

/// One right-hand side, scaled by a power of two so that its largest entry is near 1.
template <Scalar T>
struct Driver<T>::Run {
    int later_solves = 0;
    int x_exponent = 0;  ///< takes x back to the user's units
    double b_norm = 1;
    double tolerance = 0;
    double target = 0;  ///< for the methods; below the tolerance if they see only part of b
    ConvergenceHistory history{0};
    double residual = 0;                 ///< of x, recomputed
    double best_estimate = 0;            ///< of best_, by the method's account
    double removed = 0;                  ///< the norm of what a null space took from b
    std::optional<Buffer<T>> whole_b{};  ///< if x is to be judged by that part too
    Buffer<T> set_aside{};               ///< an x that was no good to go on from
    double set_aside_residual = HUGE_VAL;
    bool has_head_start = false;           ///< which counts towards the first attempt
    Stopwatch watch{};                     ///< of the attempt, as far as this process has run it
    Index timed_from = 0;                  ///< the iterations before that
    std::optional<Resumption> resumption;  ///< until the method has started
};

}  // namespace krylith
