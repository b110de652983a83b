#pragma once

#include "solve/verified_solve.hpp"

namespace krylith {

/// Several right-hand sides that share each pass over the matrix and each message, for as long as that pays. Each then
/// goes to a VerifiedSolve, which checks it and, if need be, finishes it. All is collective.
template <Scalar T>
class Batch {
public:
    /// The most right-hand sides that fit in so many bytes.
    static int capacity(const Iteration<T>& iteration, double bytes);

    /// Uploads `count` right-hand sides and their guesses from the user's arrays. `rows` must outlive it.
    Batch(const Iteration<T>& iteration, const System<T>& rows, const T* b, const T* x, int count);

    /// Given the residual of the system's guess, it may put a better one there. It gives the residual of that.
    using Improve = std::function<Residual(const Residual&)>;

    void run(Iteration<T>& iteration, int later_solves, std::optional<SavedIteration<T>> saved, const Improve& improve,
             const IterationObserver& observer);
    /// False if too few were short of their goal.
    [[nodiscard]] bool has_run() const { return has_run_; }
    [[nodiscard]] const Convergence& convergence() const { return convergence_; }

    /// Hands on the next iterate. False if it is still far from its goal.
    bool hand_over(VerifiedSolve<T>& solve);
    [[nodiscard]] int left() const { return x_.block().columns - taken_; }
    /// Puts those that are left into the user's array, as far as they are finite.
    void download(T* x);

private:
    int scale(bool resumes, const Improve& improve);
    void iterate(Iteration<T>& iteration, std::optional<SavedIteration<T>>& saved, const IterationObserver& observer);
    bool global_method_pays(Iteration<T>& iteration, const Outlook& outlook);
    [[nodiscard]] std::vector<double> residuals();

    ScaledSystem<T>& system_;
    const System<T>& rows_;
    const Context& context_;
    Vectors<T> b_;  ///< each is scaled to a norm of 1
    Vectors<T> x_;
    Vectors<T> best_;                            ///< by the method's account of them all
    std::vector<std::pair<int, double>> units_;  ///< the power of two and the factor that take each back to the user's
    Convergence convergence_;  ///< of the largest residual or, for a global method, of their root mean square
    bool has_run_ = false;
    int taken_ = 0;
    std::uint64_t looks_ = 0;
    Index next_trial_ = 32;  ///< the steps after which a global method is next compared with a plain one
};

}  // namespace krylith
