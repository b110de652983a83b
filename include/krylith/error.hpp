#pragma once

#include <stdexcept>
#include <string>

namespace krylith {

/// Bad input or options. Every rank of the communicator throws it, with the same message.
class InputError : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// The machine failed: memory, GPU, network or disk.
class MachineError : public std::runtime_error {
public:
    explicit MachineError(const std::string& message, bool on_every_rank = false)
        : std::runtime_error(message), on_every_rank_(on_every_rank) {}

    /// If false, other ranks may be waiting for this one, and the caller should abort the job.
    [[nodiscard]] bool on_every_rank() const { return on_every_rank_; }

private:
    bool on_every_rank_;
};

}  // namespace krylith
