#pragma once

#include <mpi.h>

#include <complex>
#include <cstdint>
#include <functional>
#include <krylith/collective.hpp>
#include <krylith/dense.hpp>
#include <krylith/matrix.hpp>
#include <krylith/options.hpp>
#include <krylith/report.hpp>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace krylith {

/// Here `converged` means that the pairs are those asked for, and that each residual of A x = λ M x meets the
/// tolerance, as docs/eigenvalues.md defines it. `relative_residual` is the worst in the measure that rtol bounds.
struct EigenReport : Report {
    std::vector<std::complex<double>> values;  ///< the most wanted first
    std::vector<double> residuals;             ///< ‖A x - λ M x‖₂ of each, in the user's units
    std::vector<double> relative_residuals;    ///< of each, in the measure that rtol bounds, which has no units
    /// How many times an error in the matrix each eigenvalue may move by. Empty if they were not computed.
    std::vector<double> conditions;
    /// Whether the inertia of a factorisation has proved that no wanted eigenvalue is missing.
    bool proved_complete = false;
    /// The σ of (A - σ M)⁻¹ M, if the method ran on that. It need not be the user's.
    std::optional<std::complex<double>> shift;
};

/// Of A V[:, :size] = V H. Norms are Frobenius's.
template <class T>
struct BasisReport : Report {
    std::vector<T> hessenberg;      ///< H, of size + 1 rows and size columns, column by column
    double orthogonality_loss = 0;  ///< ‖VᴴV - I‖
    double relation_error = 0;      ///< ‖A V[:, :size] - V H‖ / ‖H‖
};

/// Finds eigenpairs and Krylov bases, as `krylith eigs` and `krylith basis` do. What Solver says of ranks, GPUs and
/// its members of the same names holds here too. `solve` and `basis` are collective.
template <class T>
class Eigensolver {
public:
    explicit Eigensolver(MPI_Comm communicator, const Options& options = {});
    Eigensolver(Eigensolver&& other) noexcept;
    Eigensolver& operator=(Eigensolver&& other) noexcept;
    ~Eigensolver();

    [[nodiscard]] bool on_gpu() const;
    void set_stream(CudaStream stream);

    /// For a basis of so many `vectors`.
    void require_fit(const SystemSize& size, std::int64_t vectors);
    [[nodiscard]] DenseLayout dense_layout(std::int64_t rows) const;

    void setup(const CsrRows<T>& matrix, std::span<const int> owners = {});
    void setup(const CsrRows<T, std::int32_t>& matrix, std::span<const int> owners = {});
    void setup(LinearOperator<T> matrix);
    void setup(const DenseBlocks<T>& matrix);
    [[nodiscard]] std::vector<int> owners() const;

    /// Whether the matrix is Hermitian, so that its eigenvalues are real.
    [[nodiscard]] bool hermitian() const;

    /// `which` is "largest-" or "smallest-", then "magnitude", "real" or "imaginary". `vectors` get this rank's rows of
    /// each of the `count` unit eigenvectors in turn. They can be real only if the matrix is real and symmetric.
    EigenReport solve(int count, std::string_view which = "largest-magnitude");
    EigenReport solve(int count, std::string_view which, std::span<double> vectors);
    EigenReport solve(int count, std::string_view which, std::span<std::complex<double>> vectors);

    /// Takes `size` steps from `start`. `vectors`, unless empty on every rank, get this rank's rows of each of the
    /// size + 1 columns of V in turn.
    BasisReport<T> basis(std::span<const T> start, int size, std::span<T> vectors = {});

    /// `observer` is called on this rank after each cycle of `solve`. By throwing, it ends that on all ranks.
    void observe(std::function<void(const Status&)> observer);

private:
    struct State;
    std::unique_ptr<State> state_;
};

extern template class Eigensolver<double>;
extern template class Eigensolver<std::complex<double>>;

}  // namespace krylith
