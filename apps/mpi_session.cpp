#include "mpi_session.hpp"

#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "comm/versions.hpp"
#include "core/errors.hpp"

namespace krylith::app {
namespace {

constexpr double usual_timeout = 300;

double timeout_from(const Arguments& arguments) {
    const double seconds = arguments.real("timeout", 0, 1e9, usual_timeout);
    if (seconds > 0 && seconds < 1) {
        refuse("{} must be at least 1 second, or 0 for none, not '{}'", arguments.label("timeout"),
               arguments.text("timeout"));
    }
    return seconds;
}

double timeout_among(const std::vector<std::string>& words) {
    constexpr std::string_view joined = "--timeout=";
    std::map<std::string, std::string> values;
    for (std::size_t i = 0; i < words.size() && words[i] != "--"; ++i) {
        if (words[i] == "--timeout" && i + 1 < words.size()) values["timeout"] = words[i + 1];
        if (words[i].starts_with(joined)) values["timeout"] = words[i].substr(joined.size());
    }
    try {
        return timeout_from(Arguments(values));
    } catch (const InputError&) {
        return usual_timeout;  // refused later, when a single rank can say so
    }
}

/// Near the end the other ranks may leave without this one, and nobody is left to notice if it is stopped. The kernel
/// then wakes it, and it exits too.
void wake_after(double seconds) {
    sigevent event{};
    event.sigev_notify = SIGEV_SIGNAL;
    event.sigev_signo = SIGCONT;
    const itimerspec when{{1, 0}, {static_cast<time_t>(seconds), 0}};
    timer_t timer{};
    if (timer_create(CLOCK_MONOTONIC, &event, &timer) == 0) timer_settime(timer, 0, &when, nullptr);
}

}  // namespace

Flag timeout_flag() {
    return {"timeout", "SECONDS",
            fmt::format("end the job within this time if a rank dies or stops answering; long work is no fault "
                        "(default {}; 0 for never)",
                        usual_timeout)};
}

Flag alone_flag() { return {"alone", "", "this is one of several tasks that are each meant to be a job of one rank"}; }

MpiSession::MpiSession(const std::vector<std::string>& words) : MpiSession(timeout_among(words)) {}

MpiSession::MpiSession(double timeout)
    : timeout_(timeout), watchdog_(timeout, [this](const std::string& message) { end_job(message); }) {
    MPI_Init_thread(nullptr, nullptr, timeout > 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_FUNNELED, &thread_level_);
    mpi_runs_ = true;
    watchdog_.start(ranks_.emplace(MPI_COMM_WORLD));
}

MpiSession::~MpiSession() {
    std::fflush(nullptr);  // mpirun ends the other ranks as soon as one exits with a status other than 0
    watchdog_.finish(*ranks_);
    if (ranks_->size() > 1) wake_after(timeout_);
    ranks_.reset();
    mpi_runs_ = false;
    MPI_Finalize();
}

void MpiSession::leave_if(bool work_is_left, ExitStatus status) const {
    std::fflush(nullptr);
    if (ranks_->any(work_is_left) && ranks_->all(status != done)) std::_Exit(status);
}

void MpiSession::set_timeout(const Arguments& arguments) {
    timeout_ = timeout_from(arguments);
    watchdog_.set_timeout(timeout_);
    if (timeout_ > 0 && thread_level_ != MPI_THREAD_MULTIPLE && ranks_->size() > 1 && ranks_->rank() == 0) {
        fmt::print(stderr, "krylith: this MPI lacks MPI_THREAD_MULTIPLE, so --timeout cannot notice a silent rank\n");
    }
}

void MpiSession::require_one_job(const Arguments& arguments) const {
    if (ranks_->size() > 1 || tasks_launched_ == 1 || arguments.has("alone")) return;
    refuse(
        "{} tasks were started, but this one is a job of one rank, so each would do all the work; use the mpirun of "
        "{}, "
        "or give srun the --mpi that suits it (see srun --mpi=list), or pass --alone if each task has work of its own",
        tasks_launched_, mpi_version());
}

ExitStatus MpiSession::abort(const char* message) {
    std::fflush(stdout);
    const std::string line = fmt::format("rank {} on {}: {}", ranks_->rank(), host_name().data(), message);
    if (ranks_->size() > 1) end_job(line);
    fmt::print(stderr, "krylith: {}\n", line);
    return machine_failed;
}

void MpiSession::end_job(const std::string& message) {
    // Whatever has stopped the job may block the message or MPI_Abort too.
    std::thread last_resort([] {
        std::this_thread::sleep_for(std::chrono::seconds(3));
        std::_Exit(machine_failed);
    });
    if (ending_.exchange(true)) last_resort.join();
    std::fprintf(stderr, "krylith: %s\n", message.c_str());
    watchdog_.sign_off();
    if (mpi_runs_) MPI_Abort(MPI_COMM_WORLD, machine_failed);
    std::_Exit(machine_failed);
}

}  // namespace krylith::app
