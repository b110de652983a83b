#pragma once

#include <memory>
#include <string>
#include <vector>

#include "comm/collectives.hpp"

namespace krylith {

enum class DeviceChoice { automatic, gpu, cpu };

/// What one rank computes and communicates with. It must outlive all memory and graphs made from it.
class Context {
public:
    /// Collective. Takes this rank's current GPU, or else one by its place on the node. All ranks get the same kind of
    /// device.
    Context(MPI_Comm parent, DeviceChoice choice, bool share_gpu);

    [[nodiscard]] const Communicator& ranks() const { return ranks_; }
    [[nodiscard]] Device& device() const { return *device_; }
    [[nodiscard]] Collectives& collectives() const { return *collectives_; }

    /// "gpu" or "cpu", for reports.
    [[nodiscard]] const char* device_kind() const { return device_->queue() != nullptr ? "gpu" : "cpu"; }
    /// The ranks that use this one's GPU, and so its memory. It is 1 on a CPU.
    [[nodiscard]] int ranks_on_gpu() const { return ranks_on_gpu_; }
    /// What the user should know of the choice of device.
    [[nodiscard]] const std::vector<std::string>& notes() const { return notes_; }

private:
    void start_on_gpu(int ordinal, int threads, bool doubled_up);

    Communicator ranks_;
    std::unique_ptr<Device> device_;
    std::unique_ptr<Collectives> collectives_;
    int ranks_on_gpu_ = 1;
    std::vector<std::string> notes_;
};

}  // namespace krylith
