#pragma once

#include <memory>
#include <span>

#include "precond/direct/host_csr.hpp"

namespace krylith {

/// Whether this build has SuperLU. Without it, a SparseLu refuses to be made.
bool sparse_lu_available();

/// The LU factors of a sparse matrix that one rank holds whole, by SuperLU, after matching and scaling.
template <Scalar T>
class SparseLu {
public:
    /// Throws a MachineError, before any arithmetic, unless the factors are sure to fit in `free_bytes`.
    SparseLu(const HostCsr<T>& a, double free_bytes);
    SparseLu(const SparseLu&) = delete;
    SparseLu& operator=(const SparseLu&) = delete;
    ~SparseLu();

    /// If so, a pivot was zero, and the factors are those of a matrix nearby.
    [[nodiscard]] bool singular() const;

    /// x = A⁻¹ x, or with `adjoint` A⁻ᴴ x
    void solve(std::span<T> x, bool adjoint = false);

private:
    struct Factors;
    std::unique_ptr<Factors> factors_;
};

}  // namespace krylith
