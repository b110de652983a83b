#include "checkpoint/clock.hpp"

#include <algorithm>

namespace krylith {
namespace {

constexpr double usual_interval = 60;
/// Unless the user names an interval, it is also this many times as long as a write.
constexpr double interval_in_writes = 20;
/// Assumed until a write has been timed.
constexpr double slow_disk_bytes_per_second = 1e8;
/// For the launcher, and for the end of the process.
double time_to_leave(double limit) { return std::min(0.1 * limit, 30.0); }

}  // namespace

SolveClock::SolveClock(const Communicator& ranks, const Settings& settings, std::optional<Stopwatch> job_start,
                       Interrupter interrupter)
    : ranks_(ranks),
      since_start_(job_start.value_or(Stopwatch())),
      interrupter_(std::move(interrupter)),
      saves_(!settings.checkpoint.empty()),
      writes_(saves_ || job_start),
      limit_(settings.time_limit),
      interval_(settings.checkpoint_interval) {}

void SolveClock::start(double bytes) {
    write_seconds_ = writes_ ? bytes / slow_disk_bytes_per_second : 0;
    since_poll_.lap();
    since_save_.lap();
}

// A batch may be twice as long as those before it.
bool SolveClock::limit_is_near() const {
    return since_start_.seconds() + 2 * (batch_ + write_seconds_) + time_to_leave(limit_) >= limit_;
}

SolveClock::Call SolveClock::call_to_stop() {
    if (cause_.empty() && interrupter_) cause_ = interrupter_();
    return !cause_.empty() ? interruption : limit_is_near() ? time_limit : go_on;
}

SolveClock::Call SolveClock::poll_in_set_up() {
    since_poll_.lap();  // a set-up says nothing of how long a batch takes
    const Call mine = call_to_stop();
    return static_cast<Call>(ranks_.max(static_cast<int>(mine == time_limit && limit_ == 0 ? go_on : mine)));
}

double SolveClock::seconds_for_set_up(bool next_run) const {
    return limit_ == 0 ? HUGE_VAL : limit_ - time_to_leave(limit_) - (next_run ? 0 : since_start_.seconds());
}

SolveClock::Call SolveClock::poll(double seconds_left) {
    const double batch = since_poll_.lap();
    batch_ = std::max(batch, std::exchange(last_batch_, batch));
    const double interval = interval_.value_or(std::max(usual_interval, interval_in_writes * write_seconds_));
    const Call mine = std::max(call_to_stop(), saves_ && since_save_.seconds() >= interval ? save_now : go_on);
    const double time_left = limit_ - since_start_.seconds();
    const bool ends_sooner = mine > save_now && seconds_left + 1 < std::min(write_seconds_, time_left);
    return static_cast<Call>(ranks_.max(static_cast<int>(ends_sooner ? go_on : mine)));
}

SolveClock::Call SolveClock::saved(Call call) {
    write_seconds_ = since_poll_.lap();
    since_save_.lap();
    if (std::exchange(write_is_timed_, true) || call != time_limit) return call;
    return ranks_.any(limit_is_near()) ? time_limit : go_on;
}

}  // namespace krylith
