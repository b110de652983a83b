#pragma once

// On a small matrix, a GPU spends most of a step on starting its kernels. CG and BiCGStab then take a whole batch of
// steps in one *resident* kernel, which runs the same functors on rows that it keeps in shared memory.

#include "krylov/bicgstab_kernels.hpp"
#include "krylov/cg_kernels.hpp"
#include "linalg/operator.hpp"

namespace krylith {

template <Scalar S>
class SellMatrix;

namespace cg {
struct Resident {
    static constexpr int vectors = 5;
    static constexpr int reductions = 2;
    static constexpr int products = 1;
    double* x;
    double* p;
    double* q;
    Residual<double> r;
    Scalars<double>* scalars;
    LanczosFactor factor;
};
}  // namespace cg

namespace bicgstab {
struct Resident {
    static constexpr int vectors = 7;
    static constexpr int reductions = 3;
    static constexpr int products = 2;
    double* x;
    double* r;
    double* shadow;
    double* p;
    double* v;
    double* t;
    const double* scaling;
    Scalars<double>* scalars;
};
}  // namespace bicgstab

/// The matrix of `a`, if it is sparse, lies whole on one GPU, and fits that one's caches. Otherwise null.
const SellMatrix<double>* resident_matrix(const Operator<double>& a);

namespace cuda {
template <class State>
bool launch_steps(Queue& queue, const SellMatrix<double>& a, const State& state, Progress* progress, Index steps);
}

/// Enqueues up to `steps` steps for one right-hand side, with a diagonal preconditioner or none. False if they cannot
/// be resident; nothing is enqueued then.
template <class State>
bool take_resident_steps(const Operator<double>& a, const State& state, Progress* progress, Index steps) {
    if constexpr (with_cuda) {
        const SellMatrix<double>* matrix = resident_matrix(a);
        if (matrix != nullptr && cuda::launch_steps(*a.context().device().queue(), *matrix, state, progress, steps)) {
            // One rank reports the messages that several would send.
            MessageCounts& counts = a.context().collectives().counts();
            counts.reductions += steps * State::reductions;
            counts.halo_exchanges += steps * State::products;
            return true;
        }
    }
    return false;
}

}  // namespace krylith
