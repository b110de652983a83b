#pragma once

#include "command.hpp"

namespace krylith::app {

Command solve_command();
Command basis_command();
Command info_command();
Command bench_command();
Command doctor_command();
Command gemm_command();
Command eigs_command();
Command convert_command();
Command generate_command();

}  // namespace krylith::app
