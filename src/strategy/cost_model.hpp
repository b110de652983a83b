#pragma once

#include "linalg/matrix.hpp"
#include "solve/settings.hpp"

namespace krylith {

/// The memory and the halo are those of the slowest rank.
struct MachineRates {
    double bytes_per_second = 0;
    double multiply_adds_per_second = 0;  ///< in double precision
    double launch_seconds = 0;
    double reduction_seconds = 0;
    double halo_seconds = 0;  ///< one exchange of this matrix's halo
};

/// The largest rank's part of a system.
struct Workload {
    double rows = 0;
    double stored_values = 0;
    double index_bytes = 0;
    double ghosts = 0;
    double scalar_bytes = 8;  ///< in double precision
    double unread_values = 0;
    bool resident = false;  ///< see krylov/resident.hpp

    [[nodiscard]] double matrix_bytes() const { return stored_values * scalar_bytes + index_bytes; }
};

/// Collective, and the same on every rank.
template <Scalar T>
Workload workload_of(const Matrix<T>& matrix);

/// Collective, and the same on every rank. It takes about as long as ten iterations.
template <Scalar T>
MachineRates measure_rates(Matrix<T>& matrix, const Workload& work);

/// What one iteration costs a rank, on average over a cycle, with Jacobi's preconditioner.
struct StepCost {
    double bytes = 0;
    double multiply_adds = 0;
    double launches = 0;
    double reductions = 0;
    double halo_exchanges = 0;
};

StepCost step_cost(const MethodSpec& spec, const Workload& work);
double step_seconds(const MethodSpec& spec, const Workload& work, const MachineRates& rates);

/// The device memory that a spec needs beside the matrix and a solve's own vectors.
double method_bytes(const MethodSpec& spec, const Workload& work);
/// Those vectors and Jacobi's diagonal.
double solve_vector_bytes(const Workload& work);
/// The most device memory that a whole solve holds at once, for a matrix of that many entries.
double solve_bytes(const MethodSpec& spec, const Workload& work, double entries);

}  // namespace krylith
