#pragma once

#include "precond/interruption.hpp"
#include "strategy/eigen_request.hpp"
#include "strategy/pencil.hpp"

namespace krylith {

/// Thrown on every rank by a solve that has come nowhere near its solution.
struct InnerSolveFailed {
    std::string diagnosis;
};

/// Solves with one of a pencil's combinations of a and m, on vectors in the order in which its rows are stored. All is
/// collective. If the request's `stop` says so, any call may throw Interrupted.
template <Scalar T>
class PencilInverse {
public:
    using Matrices = typename Pencil<T>::Shifted;

    virtual ~PencilInverse() = default;

    /// Takes another combination, whose rows have about the size `of_a` a + `of_m` m. False if it cannot, and has to be
    /// made anew.
    virtual bool take(Matrices& /*matrices*/, double /*of_a*/, double /*of_m*/) { return false; }
    /// Whether its set-up has shown the matrix to be singular, so that it solves nothing.
    [[nodiscard]] virtual bool is_singular() { return false; }
    /// Whether it has factors. Those serve several vectors at once, and the adjoint too.
    [[nodiscard]] virtual bool is_direct() const { return false; }
    /// Whether its factors count their negative pivots, and then the negative eigenvalues, unless they are in doubt.
    [[nodiscard]] virtual bool counts() { return false; }
    [[nodiscard]] virtual std::optional<Index> negative_eigenvalues() { return {}; }

    /// In place, for up to max_batch vectors with the stride of Vectors.
    virtual void solve(Block<T> x, bool adjoint) = 0;
    /// Makes the solves more accurate. False if they are as accurate as they get.
    virtual bool sharpen() = 0;

    /// For the report: the name, and a note.
    [[nodiscard]] virtual std::string preconditioner() const = 0;
    [[nodiscard]] virtual std::string account() = 0;
};

/// Not under `direct never`, nor if they name an iteration.
bool allows_factors(const Settings& settings);

/// Collective. Factors the matrix, which has rows as in `take`. Null if the settings or the matrix rule that out, if
/// the factors do not fit, or if they would cost more than so many `steps` of an iteration with Jacobi.
template <Scalar T>
std::unique_ptr<PencilInverse<T>> factored_inverse(const Pencil<T>& pencil, const Settings& settings,
                                                   typename Pencil<T>::Shifted& matrices, double of_a, double of_m,
                                                   bool likely_definite, double steps, std::function<bool()> stop);

/// Collective. Solves as a Solver would. The request must outlive it.
template <Scalar T>
std::unique_ptr<PencilInverse<T>> iterative_inverse(const Settings& settings, const EigenRequest<T>& request,
                                                    typename Pencil<T>::Shifted matrices);

}  // namespace krylith
