#pragma once

#include <atomic>
#include <cstdint>

namespace krylith {

/// What a thread is doing, for a watchdog on another thread to read.
struct Activity {
    std::atomic<const char*> operation = nullptr;
    std::atomic<bool> waiting = false;
    std::atomic<std::uint64_t> operations_done = 0;

    /// Where this thread's operations are recorded. Null unless a watchdog looks after it.
    static inline thread_local Activity* of_this_thread = nullptr;
};

/// Names what the thread does while it lives, at the cost of a few stores. A thread that waits for the GPU or for
/// other ranks spins, so only this tells it from one that works.
class Operation {
public:
    enum Kind { waits, works };

    /// `name` is a literal, such as "a halo exchange".
    explicit Operation(const char* name, Kind kind = waits) {
        if (activity_ == nullptr) return;
        outer_name_ = activity_->operation.load(relaxed);
        outer_waits_ = activity_->waiting.load(relaxed);
        record(name, kind == waits);
    }
    Operation(const Operation&) = delete;
    Operation& operator=(const Operation&) = delete;
    ~Operation() {
        if (activity_ == nullptr) return;
        record(outer_name_, outer_waits_);
        activity_->operations_done.store(activity_->operations_done.load(relaxed) + 1, relaxed);
    }

private:
    static constexpr std::memory_order relaxed = std::memory_order_relaxed;

    void record(const char* name, bool waiting) {
        activity_->operation.store(name, relaxed);
        activity_->waiting.store(waiting, relaxed);
    }

    Activity* activity_ = Activity::of_this_thread;
    const char* outer_name_ = nullptr;
    bool outer_waits_ = false;
};

}  // namespace krylith
