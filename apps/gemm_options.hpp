#pragma once

#include <optional>
#include <vector>

#include "comm/context.hpp"
#include "command.hpp"
#include "device/matrix_view.hpp"
#include "partition/block_cyclic.hpp"

namespace krylith::app {

/// The flags of `krylith gemm`, checked.
struct GemmOptions {
    static std::vector<Flag> flags();
    explicit GemmOptions(const Arguments& arguments);

    ComplexDouble alpha;
    ComplexDouble beta;
    Op op_a;
    Op op_b;
    std::optional<GridShape> grid;
    Index block;  ///< 0 if not given
    bool tf32;
    std::size_t device_memory;
    bool plan_only;
    std::optional<int> ranks;
    DeviceChoice device;
    bool share_gpu;
    Index repeat;
    bool quiet;
};

/// The bytes that `--device-memory` gives in GB.
std::size_t device_memory_of(const Arguments& arguments, std::size_t fallback);

}  // namespace krylith::app
