#pragma once

#include <mpi.h>

#include <complex>
#include <cstdint>
#include <functional>
#include <krylith/error.hpp>
#include <krylith/options.hpp>
#include <krylith/report.hpp>
#include <memory>
#include <span>
#include <vector>

namespace krylith {

/// One rank's consecutive rows of a square sparse matrix, in host memory. The ranks' rows follow one another
/// in rank order, and a rank may have none. A row's entries may be unsorted; repeated ones are summed.
template <class T>
struct CsrRows {
    std::span<const std::int64_t> offsets;  ///< one more than the rows, from 0
    std::span<const std::int64_t> columns;  ///< global, from 0
    std::span<const T> values;
};

/// Solves A x = b on the GPUs, or else the CPUs, of a communicator. T is double or std::complex<double>.
/// Construction, `setup`, `solve` and destruction are collective, and come before MPI_Finalize. It prints
/// nothing. Not converging is an outcome in the Report, never an exception.
template <class T>
class Solver {
public:
    /// Every rank passes the same options.
    explicit Solver(MPI_Comm communicator, const Options& options = {});
    Solver(Solver&& other) noexcept;
    Solver& operator=(Solver&& other) noexcept;
    ~Solver();

    /// Both take this rank's rows of `count` vectors in turn, and keep a copy for every later `setup`.
    /// A null space is projected out of b and x. Near-null vectors, such as rigid motions, guide multigrid.
    void set_null_space(std::span<const T> vectors, int count = 1);
    void set_near_null(std::span<const T> vectors, int count = 1);

    /// Copies the matrix to the device and prepares for any number of solves, forgetting an earlier one.
    /// `owners`, if any rank gives them, name for each of its rows the rank that should work on it.
    void setup(const CsrRows<T>& matrix, std::span<const int> owners = {});

    /// `b` and `x` hold this rank's rows of each right-hand side in turn. `x` comes as the initial guess, and
    /// leaves as the best finite iterate.
    Report solve(std::span<const T> b, std::span<T> x, int right_hand_sides = 1);

    /// The rank that works on each of this rank's rows, to keep for a later `setup`.
    [[nodiscard]] std::vector<int> owners() const;

    /// `observer` is called on this rank after each batch of iterations.
    void observe(std::function<void(const Status&)> observer);

private:
    struct State;
    std::unique_ptr<State> state_;
};

extern template class Solver<double>;
extern template class Solver<std::complex<double>>;

}  // namespace krylith
