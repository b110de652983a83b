#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "device/device.hpp"

namespace krylith {

/// Tells one GPU from another, whatever number a process knows it by.
using GpuIdentity = std::array<char, 16>;

struct VisibleGpus {
    std::vector<GpuIdentity> identities;
    std::string why_none;
};

VisibleGpus visible_gpus();

std::unique_ptr<Device> make_cpu_device(int threads);
/// `ordinal` counts among the visible GPUs.
std::unique_ptr<Device> make_gpu_device(int ordinal, int threads);

}  // namespace krylith
