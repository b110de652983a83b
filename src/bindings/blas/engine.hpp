#pragma once

// What libkrylith_blas passes to its two engines. The library is preloaded into any program, so it needs the C library
// alone. It opens the local engine for the first large ?gemm, and the distributed one, which alone needs MPI, for the
// first large call of ScaLAPACK's.

#include <cstdint>

#include "comm/dealing.hpp"

namespace krylith::blas {

enum class DeviceSetting { automatic, gpu, cpu, off };

/// From the environment.
struct Settings {
    DeviceSetting device = DeviceSetting::automatic;
    double threshold = 0;
    double memory_bytes = 0;  ///< 0 for no limit
    int working_ranks = 0;    ///< 0 for one on each GPU
    bool verbose = false;
};

/// C = alpha op(A) op(B) + beta C. The type is s, d, c or z, and an op is n, t or c.
template <class Matrix>
struct GemmCall {
    char type;
    char op_a;
    char op_b;
    Index m;
    Index n;
    Index k;
    const void* alpha;
    Matrix a;
    Matrix b;
    const void* beta;
    Matrix c;
};

/// Column by column.
struct LocalMatrix {
    const void* values;
    Index stride;
};
using LocalGemm = GemmCall<LocalMatrix>;

/// A rectangle of a block-cyclic matrix.
struct Submatrix {
    const void* values;
    Dealing rows;
    Dealing columns;
    Index stride;
};

/// B has no columns in p?getrf.
struct LuCall {
    const char* routine;
    char type;
    Submatrix a;
    Submatrix b;
    int* pivots;
};

/// A BLACS context, as one of its processes sees it.
struct Grid {
    int context;
    int rows;
    int columns;
    int row;
    int column;
    int system_handle;
    void* to_communicator;  ///< Cblacs2sys_handle, whose result only the engine can hold
};

enum class Outcome {
    done,
    declined,  ///< nothing has changed, and the call is for the library behind
    no_gpu,    ///< the same, as it will be for all later calls
};

/// What the local engine calls back.
struct Caller {
    /// Makes this thread's BLAS calls pass straight on.
    void (*exempt_thread)();
    /// Has the library behind multiply a part that the device has failed to.
    void (*multiply)(const void* state, const LocalGemm& part);
    const void* state;
};

// The engines export these. They throw nothing, and end the process where they can give no right answer.
extern "C" {
Outcome krylith_local_gemm(const Settings& settings, const LocalGemm& call, const Caller& caller);
Outcome krylith_distributed_gemm(const Settings& settings, const Grid& grid, const GemmCall<Submatrix>& call);
Outcome krylith_distributed_lu(const Settings& settings, const Grid& grid, const LuCall& call);
}

}  // namespace krylith::blas
