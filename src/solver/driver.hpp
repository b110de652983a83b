#pragma once

#include <functional>

#include "krylov/method.hpp"
#include "krylov/spectrum.hpp"
#include "solver/convergence_history.hpp"
#include "solver/preconditioners.hpp"
#include "solver/tuner.hpp"

namespace krylith {

/// How the solve for one right-hand side ended. Norms are relative to that of b.
struct Outcome {
    Stop stop = converged;  ///< `running` if the caller broke it off
    double residual = 0;
    std::vector<double> history{0};
};

/// The one loop that runs every method: it sizes the batches, keeps the best x, verifies what a method
/// claims, restarts it, and changes it when the tuner says so. All is collective.
template <Scalar T>
class Driver {
public:
    /// Called after each batch, with the iterations still to come. Returning false breaks the solve off.
    using Observer = std::function<bool(const Status& status, double iterations_left)>;

    /// `a` and `settings` must outlive the driver.
    Driver(Matrix<T>& a, const Recipe<T>& recipe, Tuner tuner, const Settings& settings);

    /// The right-hand side and the iterate, in device memory and in the user's units.
    [[nodiscard]] T* b() const { return b_.data(); }
    [[nodiscard]] T* x() const { return x_.data(); }

    /// Solves from x, and overwrites b. `later_solves` is how many more right-hand sides will follow.
    Outcome solve(int later_solves, const Observer& observer);

    /// Those of the iterations since the last call.
    MessageCounts take_messages() { return std::exchange(messages_, {}); }
    [[nodiscard]] const Tuner& tuner() const { return tuner_; }
    [[nodiscard]] std::vector<std::string> notes() const { return method_->notes(); }

private:
    struct Run;

    void make_method();
    void make_preconditioner_for(const Plan& plan);
    template <Scalar S>
    [[nodiscard]] Problem<S> problem() const;

    Stop converge(Run& run);
    Stop iterate(Run& run);
    [[nodiscard]] Index batch_size(const Run& run) const;
    double true_residual(const Run& run);
    double settle_on_best(Run& run);

    Matrix<T>& a_;
    const Context& context_;
    const Settings& settings_;
    Recipe<T> recipe_;
    Buffer<T> scaling_;
    std::unique_ptr<Operator<T>> wide_preconditioner_;
    std::unique_ptr<Operator<Narrow<T>>> narrow_preconditioner_;
    Tuner tuner_;
    Index largest_batch_;
    Buffer<T> b_;
    Buffer<T> x_;
    Buffer<T> best_;
    Buffer<T> residual_;
    Cell<double> squared_norm_;
    Spectrum spectrum_;
    std::unique_ptr<Method> method_;
    MessageCounts messages_;
};

}  // namespace krylith
