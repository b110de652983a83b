#include "precond/interruption.hpp"

#include <future>
#include <mutex>
#include <utility>
#include <vector>

namespace krylith {
namespace {

thread_local const Interruption* innermost = nullptr;

constexpr std::chrono::milliseconds between_checks{20};

bool ends_within_a_check(const std::future<void>& work) {
    return work.wait_for(between_checks) == std::future_status::ready;
}

/// Work that was cut short. MPI's end and the process's exit wait for it, since it would crash in the libraries that
/// are taken down around it. New work waits for it too, or retries would pile up threads and their memory.
class Abandoned {
public:
    static Abandoned& work() {
        static Abandoned all;
        return all;
    }

    void add(std::future<void> work) {
        const std::lock_guard lock(guard_);
        running_.push_back(std::move(work));
        if (std::exchange(holds_mpi_, true)) return;
        // MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF.
        const auto wait = [](MPI_Comm /*self*/, int /*key*/, void* /*value*/, void* /*state*/) {
            while (!Abandoned::work().ends_soon()) continue;
            return MPI_SUCCESS;
        };
        int key = MPI_KEYVAL_INVALID;
        check_mpi(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, wait, &key, nullptr), "making an attribute");
        check_mpi(MPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr), "making an attribute");
    }

    bool ends_soon() {
        const std::lock_guard lock(guard_);
        std::erase_if(running_, ends_within_a_check);
        return running_.empty();
    }

private:
    std::mutex guard_;
    std::vector<std::future<void>> running_;
    bool holds_mpi_ = false;
};

}  // namespace

Interruption::Interruption(std::function<bool()> wanted, double grace_seconds, TimeAllowed allowed)
    : wanted_(std::move(wanted)), grace_seconds_(grace_seconds), allowed_(allowed), outer_(innermost) {
    if (wanted_) innermost = this;
}

Interruption::~Interruption() { innermost = outer_; }

void Interruption::check(const Communicator& ranks) {
    if (innermost == nullptr) return;
    if (ranks.any(innermost->since_start_.seconds() >= innermost->grace_seconds_) && innermost->wanted_()) {
        throw Interrupted();
    }
}

TimeAllowed Interruption::time_left(const Communicator& ranks) {
    if (innermost == nullptr) return {};
    const TimeAllowed& allowed = innermost->allowed_;
    return {ranks.min(allowed.this_run - innermost->since_start_.seconds()), ranks.min(allowed.next_run)};
}

bool Interruption::has_left_work() { return !Abandoned::work().ends_soon(); }

void Interruption::wait_for(const Communicator& ranks, std::function<void()> work) {
    if (innermost == nullptr) return ranks.agree(work);
    while (!ranks.all(Abandoned::work().ends_soon())) check(ranks);
    std::future<void> outcome;
    const auto task = std::make_shared<std::function<void()>>(std::move(work));
    try {
        outcome = std::async(std::launch::async, [task] { (*task)(); });
    } catch (const std::system_error&) {  // a limit on memory or processes leaves no room for a thread
        outcome = std::async(std::launch::deferred, [task] { (*task)(); });
        outcome.wait();
    }
    try {
        while (!ranks.all(ends_within_a_check(outcome))) check(ranks);
    } catch (...) {
        Abandoned::work().add(std::move(outcome));
        throw;
    }
    ranks.agree([&] { outcome.get(); });
}

}  // namespace krylith
