#pragma once

#include "core/stopwatch.hpp"
#include "solve/settings.hpp"

namespace krylith {

/// Says when a solve is to be saved or stopped, by the checkpoint's interval, the time limit and the caller's wish.
class SolveClock {
public:
    /// In rising order of weight. Each of the last two stops the solve.
    enum Call : int { go_on, save_now, time_limit, interruption };
    /// Collective. Gives the cause of an interruption, the same on every rank, or nothing.
    using Interrupter = std::function<std::string()>;

    /// The limit counts from now, or from the `job_start`: it then leaves time to write x too. `interrupter` may be
    /// empty.
    SolveClock(const Communicator& ranks, const Settings& settings, std::optional<Stopwatch> job_start,
               Interrupter interrupter);

    [[nodiscard]] bool may_stop() const { return std::isfinite(limit_) || interrupter_; }
    /// On all ranks alike.
    void interrupt(std::string cause) { cause_ = std::move(cause); }
    /// Why the solve stopped, in words.
    [[nodiscard]] std::string cause() const { return cause_.empty() ? "the time limit was near" : cause_; }

    /// Before the first step. Stopping will mean writing about that many bytes, over all ranks.
    void start(double bytes);
    /// Collective, between batches of steps. A solve that will end within the limit, and well before it could be saved,
    /// is not stopped.
    Call poll(double seconds_left);
    /// Collective, within the set-up of a preconditioner. It never calls for a mere save. A limit of 0 asks for the
    /// least progress that there can be, and so spares the set-up.
    Call poll_in_set_up();
    /// The longest that a set-up may take if it begins now or, with `next_run`, if it comes first in another run.
    [[nodiscard]] double seconds_for_set_up(bool next_run) const;
    /// Collective, after the save that `poll` called for. Gives that call again, unless it was for the time limit and
    /// the first save has proved faster than assumed.
    Call saved(Call call);

private:
    [[nodiscard]] bool limit_is_near() const;
    [[nodiscard]] Call call_to_stop();

    const Communicator& ranks_;
    Stopwatch since_start_;
    Interrupter interrupter_;
    std::string cause_;
    bool saves_;
    bool writes_;
    double limit_;
    std::optional<double> interval_;
    double write_seconds_ = 0;
    bool write_is_timed_ = false;
    double last_batch_ = 0;
    double batch_ = 0;  ///< the longer of the last two
    Stopwatch since_poll_;
    Stopwatch since_save_;
};

}  // namespace krylith
