#pragma once

#include <optional>

#include "comm/launcher.hpp"
#include "comm/watchdog.hpp"
#include "command.hpp"

namespace krylith::app {

Flag timeout_flag();
Flag alone_flag();

/// MPI from its start to its finish, under the watchdog of --timeout.
class MpiSession {
public:
    /// Looks for --timeout in `words` ahead of the parser, since MPI's start can hang too.
    explicit MpiSession(const std::vector<std::string>& words);
    MpiSession(const MpiSession&) = delete;
    MpiSession& operator=(const MpiSession&) = delete;
    /// Collective.
    ~MpiSession();

    [[nodiscard]] const Communicator& ranks() const { return *ranks_; }

    /// Takes --timeout as the parser found it, which may be in an option file.
    void set_timeout(const Arguments& arguments);

    /// Refuses to be one of several tasks that have each become a job of one rank, unless --alone says that is meant.
    void require_one_job(const Arguments& arguments) const;

    /// For a failure that the other ranks do not know of: they may be waiting for this one. Returns only if there
    /// are no others.
    ExitStatus abort(const char* message);

    /// Collective. If any rank has a set-up that was cut short and is still at work, ends the process without finishing
    /// MPI, which would wait for that.
    void leave_if(bool work_is_left, ExitStatus status) const;

private:
    explicit MpiSession(double timeout);
    [[noreturn]] void end_job(const std::string& message);

    std::atomic<bool> mpi_runs_ = false;
    std::atomic<bool> ending_ = false;
    int thread_level_ = 0;
    int tasks_launched_ = tasks_launched();  ///< before MPI changes the environment
    double timeout_;
    Watchdog watchdog_;
    std::optional<Communicator> ranks_;
};

}  // namespace krylith::app
