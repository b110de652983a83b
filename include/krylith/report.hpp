#pragma once

#include <cstdint>
#include <krylith/options.hpp>
#include <string>
#include <vector>

namespace krylith {

/// How a solve ended and what ran. Apart from the notes, it is the same on every rank.
struct Report {
    /// True only if every right-hand side has ‖b - A x‖₂ ≤ atol, or both `relative_residual` ≤ rtol and
    /// `equilibrated_residual` ≤ 10 rtol. Where the rounding of large rows puts the first out of reach, the second has
    /// to meet rtol itself, and a note says so. All is recomputed in double precision with the matrix as it was given.
    bool converged = false;
    /// "converged", "iteration_limit", "breakdown", "stagnation", "singular" or "stopped": by a monitor, the time
    /// limit or an interruption.
    std::string reason;
    /// Whether a stopped solve is saved in its checkpoint, so that running it again goes on from there.
    bool checkpointed = false;
    /// Of an iterative or sparse solve that failed: what was seen, and what to try.
    std::string diagnosis;
    /// Summed over restarts and attempts; the most that any right-hand side took.
    std::int64_t iterations = 0;
    /// ‖b - A x‖₂ / ‖b‖₂; the worst over the right-hand sides.
    double relative_residual = 0;
    /// The same once each row of A and b is divided by the norm of that row of A.
    double equilibrated_residual = 0;
    /// The relative residual before the first iteration and after each, as the method estimated it on the system that
    /// it ran on, which may be scaled. The last is `relative_residual`.
    std::vector<double> residual_history;
    /// A lower bound on the condition number of the equilibrated system, or 0 if the solve has shown none. The relative
    /// error of x may be this times the equilibrated residual. A note that starts with "warning:" says when it is
    /// large.
    double condition_estimate = 0;
    /// The part of b that lay in a null space that the user named, relative to b. The residual is that of the rest.
    double null_space_removed = 0;

    std::string method;
    std::string preconditioner;
    std::string basis;  ///< "none" for a method without one
    std::string precision;
    std::string partition;
    std::string device;
    /// The options that repeat this run bit for bit, on as many ranks of the same hardware.
    Options settings;

    int ranks = 0;
    std::int64_t rows = 0;
    std::int64_t nonzeros = 0;

    /// Those of the slowest rank.
    struct Seconds {
        double upload = 0;
        double setup = 0;
        double solve = 0;
        double download = 0;
    } seconds;

    /// The calls that the iterations made, and the values that one sparse product sends over all ranks.
    struct Communication {
        std::int64_t reductions = 0;
        std::int64_t halo_exchanges = 0;
        std::int64_t halo_values = 0;
    } communication;

    /// What all GPUs copied to their hosts since the last report or the start of the last `setup`: scalars, and
    /// results in host arrays. It shows whether a matrix has stayed on the device.
    std::int64_t bytes_to_host = 0;

    /// Each method and preconditioner that was tried, in order.
    struct Attempt {
        std::string method;  ///< with its settings, such as "gmres(30) dcgs2 mixed"
        std::string preconditioner;
        std::int64_t iterations = 0;
        double relative_residual = 0;  ///< at its end: the least rtol that x then met
        std::string ending;            ///< "converged", or why it was left
    };
    std::vector<Attempt> attempts;

    /// The settings that the cost model weighed. The first is the one that ran, and the others have no iterations.
    struct Trial {
        std::string settings;
        double modelled_seconds_per_iteration = 0;
        std::int64_t iterations = 0;
        double seconds = 0;
        double digits_per_second = 0;
    };
    std::vector<Trial> trials;
    /// Why the settings that ran were chosen, if there was a choice.
    std::string choice;

    /// Anything else that the user should know, a sentence each.
    std::vector<std::string> notes;
};

/// A solve under way.
struct Status {
    int right_hand_side = 0;  ///< counted from 0
    std::int64_t iterations = 0;
    double relative_residual = 0;
    double seconds_left = 0;  ///< for this right-hand side, at the rate so far; infinite if there is no progress
    /// The attempt that is running, named as in Report::Attempt.
    std::string method{};
    std::string preconditioner{};
};

}  // namespace krylith
