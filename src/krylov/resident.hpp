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

/// A larger matrix would not stay in a GPU's cache, and gains more from single precision and from its symmetry.
inline constexpr double most_resident_bytes = 40e6;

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
        if (const SellMatrix<double>* matrix = resident_matrix(a))
            return cuda::launch_steps(*a.context().device().queue(), *matrix, state, progress, steps);
    }
    return false;
}

}  // namespace krylith
