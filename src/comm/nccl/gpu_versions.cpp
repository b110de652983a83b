#include <fmt/core.h>
#include <nccl.h>

#include "comm/versions.hpp"
#include "device/cuda/cudss_library.hpp"

namespace krylith {

std::string gpu_versions() {
    int runtime = 0;
    int driver = 0;
    int nccl = 0;
    cudaRuntimeGetVersion(&runtime);
    cudaDriverGetVersion(&driver);
    ncclGetVersion(&nccl);
    return fmt::format("CUDA {}.{}, driver for {}.{}, NCCL {}.{}.{}, {}", runtime / 1000, runtime % 1000 / 10,
                       driver / 1000, driver % 1000 / 10, nccl / 10000, nccl % 10000 / 100, nccl % 100,
                       cudss::library().account);
}

}  // namespace krylith
