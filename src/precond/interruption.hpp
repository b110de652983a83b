#pragma once

#include <cmath>
#include <functional>
#include <krylith/error.hpp>
#include <memory>

#include "comm/communicator.hpp"
#include "core/stopwatch.hpp"

namespace krylith {

/// Thrown on every rank by a set-up that was cut short. It is no std::exception, so that no handler on the way takes it
/// for a failure.
struct Interrupted {};

/// The same before a set-up has begun, if it needs more time than this run has left, and less than the next will have.
struct Postponed : Interrupted {
    std::string cause;
};

/// The seconds that a set-up may take.
struct TimeAllowed {
    double this_run = HUGE_VAL;
    double next_run = 0;  ///< if one would resume with it
};

/// Thrown on every rank by a set-up that could not end within the time limit, before most of its work.
class TooSlow : public MachineError {
public:
    explicit TooSlow(const std::string& message) : MachineError(message, true) {}
};

/// While one lives, the set-ups of preconditioners on its thread can be cut short.
class Interruption {
public:
    /// A set-up shorter than this is never cut, so that a short run makes progress.
    static constexpr double usual_grace_seconds = 1;

    /// `wanted` is collective, and is asked again and again; if it is empty, this changes nothing.
    explicit Interruption(std::function<bool()> wanted, double grace_seconds = usual_grace_seconds,
                          TimeAllowed allowed = {});
    Interruption(const Interruption&) = delete;
    Interruption& operator=(const Interruption&) = delete;
    ~Interruption();

    /// Collective. Throws Interrupted, if that is wanted.
    static void check(const Communicator& ranks);

    /// Collective.
    static TimeAllowed time_left(const Communicator& ranks);
    /// Whether work that was cut short is still running. MPI_Finalize waits for it.
    static bool has_left_work();

    /// Collective. Like Communicator::agree, for long work on the host that has no place for a check. An interruption
    /// leaves it running on a thread of its own, so it must own all that it touches.
    template <class Work>
    static auto run_aside(const Communicator& ranks, Work work) {
        const auto result = std::make_shared<decltype(work())>();
        wait_for(ranks, [result, owned = std::move(work)] { *result = owned(); });
        return std::move(*result);
    }

private:
    static void wait_for(const Communicator& ranks, std::function<void()> work);

    std::function<bool()> wanted_;
    double grace_seconds_;
    TimeAllowed allowed_;
    Stopwatch since_start_;
    const Interruption* outer_;
};

}  // namespace krylith
