#pragma once

#include <string>

namespace krylith {

/// Such as "Open MPI v4.1.4", of the library that this process has loaded.
std::string mpi_version();

/// What to know of the level of threading that MPI runs at; empty if nothing.
std::string threading_note();

/// Throws a MachineError unless `code`, from ncclGetVersion, is that of an NCCL that will do.
void require_nccl_version(int code);

/// Such as "CUDA 13.0, driver for 13.0, NCCL 2.28.9, cuDSS 1.0". Only a build with CUDA has it.
std::string gpu_versions();

}  // namespace krylith
