#pragma once

// CUB's algorithms behind Device's set-up primitives, which say what they do.

#include "device/device.hpp"

namespace krylith::cuda {

Index scan(Device& device, Index* values, Index count);
Index sort_unique(Device& device, Index* values, Index count);
void sort_segments(Device& device, std::uint64_t* keys, Index count, const Index* offsets, Index segments);

}  // namespace krylith::cuda
