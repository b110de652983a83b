#pragma once

#include <mpi.h>

#include <chrono>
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
#include <string>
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

/// Finds eigenpairs of A x = λ M x, and Krylov bases of A, as `krylith eigs` and `krylith basis` do. What Solver says
/// of ranks, GPUs and its members of the same names holds here too. `solve` and `basis` are collective.
template <class T>
class Eigensolver {
public:
    explicit Eigensolver(MPI_Comm communicator, const Options& options = {});
    Eigensolver(Eigensolver&& other) noexcept;
    Eigensolver& operator=(Eigensolver&& other) noexcept;
    ~Eigensolver();

    [[nodiscard]] bool on_gpu() const;
    void set_stream(CudaStream stream);

    /// These help the preconditioner of every later `solve`.
    void set_near_null(std::span<const T> vectors, int count = 1);
    void set_fields(std::span<const int> fields);
    void set_coordinates(std::span<const double> points, int dimensions = 3);
    void set_gradient(const CsrRows<double>& rows, std::int64_t vertices);
    void set_gradient(const CsrRows<double, std::int32_t>& rows, std::int64_t vertices);

    /// For a basis of so many `vectors`.
    void require_fit(const SystemSize& size, std::int64_t vectors);
    [[nodiscard]] DenseLayout dense_layout(std::int64_t rows) const;

    void setup(const CsrRows<T>& matrix, std::span<const int> owners = {});
    void setup(const CsrRows<T, std::int32_t>& matrix, std::span<const int> owners = {});
    void setup(LinearOperator<T> matrix);
    void setup(const DenseBlocks<T>& matrix);
    [[nodiscard]] std::vector<int> owners() const;

    /// Collective, after each `setup`. Copies M, which has the rows of A on each rank, and any pattern. Without it, or
    /// after rows without offsets, M is the identity.
    void set_mass(const CsrRows<T>& matrix);
    void set_mass(const CsrRows<T, std::int32_t>& matrix);
    void set_mass(LinearOperator<T> matrix);
    /// The same for a real M beside a complex A.
    void set_real_mass(const CsrRows<double>& matrix);
    void set_real_mass(const CsrRows<double, std::int32_t>& matrix);
    /// Every later `solve` finds the eigenvalues around it. All ranks give the same.
    void set_shift(std::optional<std::complex<double>> shift);
    /// This rank's rows of `count` vectors in turn, such as the modes of a similar problem. Every later `solve` starts
    /// from a copy of them.
    void set_start(std::span<const T> vectors, int count = 1);

    /// Whether A and M are Hermitian and M is not indefinite, so that the eigenvalues are real.
    [[nodiscard]] bool hermitian() const;

    /// `which` is "largest-" or "smallest-", then "magnitude", "real" or "imaginary". With a shift it is "nearest",
    /// "above" or "below". "auto" is "nearest" with a shift. With a mass it is "smallest-real" if the problem is
    /// Hermitian, and else "smallest-magnitude". With neither it is "largest-magnitude".
    ///
    /// `vectors` get this rank's rows of each of the `count` eigenvectors in turn. They can be real only if the problem
    /// is real and symmetric. Those of a Hermitian problem are M-orthonormal. A solve that is stopped early may give
    /// fewer pairs.
    EigenReport solve(int count, std::string_view which = "auto");
    EigenReport solve(int count, std::string_view which, std::span<double> vectors);
    EigenReport solve(int count, std::string_view which, std::span<std::complex<double>> vectors);

    /// Takes `size` steps from `start`. `vectors`, unless empty on every rank, get this rank's rows of each of the
    /// size + 1 columns of V in turn.
    BasisReport<T> basis(std::span<const T> start, int size, std::span<T> vectors = {});

    /// `observer` is called on this rank after each cycle or block iteration of `solve`. By throwing, it ends that on
    /// all ranks. The other three, and the option "time-limit", end it with the reason "stopped" and the best pairs.
    /// In a Status, `right_hand_side` counts the pairs that have converged, if the method knows that.
    void observe(std::function<void(const Status&)> observer);
    void stop_when(std::function<bool(const Status&)> monitor);
    void interrupt_when(std::function<std::string()> cause);
    void count_time_from(std::chrono::steady_clock::time_point start);

private:
    struct State;
    std::unique_ptr<State> state_;
};

extern template class Eigensolver<double>;
extern template class Eigensolver<std::complex<double>>;

}  // namespace krylith
