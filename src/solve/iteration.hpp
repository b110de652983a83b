#pragma once

#include "krylov/basis/spectrum.hpp"
#include "krylov/method.hpp"
#include "precond/recycle_space.hpp"
#include "solve/convergence.hpp"
#include "solve/outcome.hpp"
#include "solve/preconditioning.hpp"
#include "solve/restart_trial.hpp"
#include "solve/scaled_system.hpp"

namespace krylith {

/// One method with one preconditioner, which it runs in batches of steps on an n × k block. It believes what the method
/// says of its residual. All is collective.
template <Scalar T>
class Iteration {
public:
    /// Vectors of the scaled system, with one stride.
    struct Sides {
        Block<T> b;
        Block<T> x;
        Block<T> best;  ///< by the method's account
    };

    /// Sets the preconditioner and the method up, for the one right-hand side that `system` holds. That and `findings`
    /// must outlive it. It keeps a recycle space if it `may_be_resumed`.
    Iteration(ScaledSystem<T>& system, Findings& findings, Preconditioning<T> preconditioning, const MethodSpec& spec,
              bool may_be_resumed);
    Iteration(const Iteration&) = delete;
    Iteration& operator=(const Iteration&) = delete;

    /// False if memory did not suffice for a change of the method.
    [[nodiscard]] bool ready() const { return method_ != nullptr; }
    [[nodiscard]] const MethodSpec& spec() const { return spec_; }
    [[nodiscard]] Method& method() const { return *method_; }
    [[nodiscard]] const Preconditioning<T>& preconditioning() const { return preconditioning_; }
    [[nodiscard]] ScaledSystem<T>& system() const { return system_; }
    [[nodiscard]] Findings& findings() const { return findings_; }
    /// The largest estimate by a method under this preconditioner.
    [[nodiscard]] double condition() const { return condition_; }
    [[nodiscard]] std::vector<std::string> notes() const;

    /// A method that minimises loses little by one polynomial for all right-hand sides, and takes them in its global
    /// form, without gaps between them. BiCGStab would lose its way, so like CG it keeps a recurrence for each.
    [[nodiscard]] bool has_global_form() const { return !spec_.method->batched || spec_.pipelined; }
    /// Turns to several right-hand sides, or back to the system's own. `make_method` has to follow.
    void work_on(std::optional<Sides> several);
    void make_method();
    [[nodiscard]] int columns() const { return sides_.b.columns; }
    /// The right-hand sides in each of the method's vectors.
    [[nodiscard]] int parts() const { return global_matrix_ ? columns() : 1; }

    [[nodiscard]] Goal goal(const Convergence& convergence) const {
        return {convergence.target, convergence.history.iterations(), system_.settings().max_iterations};
    }
    /// Once the method has started or resumed: runs it until it stops, or until `after_batch` gives a reason to.
    Stop run(Convergence& convergence, const std::function<Stop()>& after_batch);
    /// The residual that a method of the same kind leaves of `b` after so many steps from zero, in the system's x.
    double try_alone(const T* b, double target, Index steps);

    /// It concerns single right-hand sides.
    void allow(const RestartTrial& trial) { trial_ = trial; }
    [[nodiscard]] bool has_varied_restart() const { return trial_ && trial_->has_begun(); }

    /// After a failure: goes over to a form that rounds less, if there is one and it fits in memory.
    bool fall_back(Stop stop);
    [[nodiscard]] bool uses_single_precision() const { return spec_.mixed || widens_; }

    /// Only a preconditioner that a resume may change has use for a recycle space.
    [[nodiscard]] bool can_recycle() const;
    [[nodiscard]] RecycleSpace<T>& recycle_space() { return recycled_; }
    [[nodiscard]] bool deflates() const { return deflates_; }
    /// From now on the recycle space deflates the preconditioner, if it can, and stays as it is.
    void deflate();
    void forget_recycle_space();

    // The same from one solve to the next, with a space that outlives the iteration. It concerns single right-hand
    // sides.

    [[nodiscard]] bool can_deflate() const;
    /// The space gets the iterates from the `first` step on. Null ends that.
    void record_in(RecycleSpace<T>* space, Index first = 0) {
        recording_ = space;
        first_recorded_ = first;
    }
    /// Its modes deflate the preconditioner. Null ends that, and so does a lack of memory or of suitable modes, for
    /// which it gives false.
    bool deflate_by(const RecycleSpace<T>* space);
    [[nodiscard]] bool has_modes() const { return modes_ != nullptr; }

private:
    /// That of the method itself, which is not mixed if only its preconditioner is.
    [[nodiscard]] MethodSpec outer_spec() const;
    template <Scalar S>
    Operator<S>* inverse_for();
    template <Scalar S>
    void make_method_in();
    template <Scalar S>
    Operator<S>* own(std::unique_ptr<Operator<S>> wrapper);
    [[nodiscard]] Index batch_size(const Convergence& convergence) const;

    ScaledSystem<T>& system_;
    Matrix<T>& a_;  ///< the scaled one
    const Context& context_;
    Findings& findings_;
    Index largest_batch_;
    Preconditioning<T> preconditioning_;
    MethodSpec spec_;
    std::optional<RestartTrial> trial_;
    bool widens_ = false;    ///< the method has gone over to double precision, and its preconditioner has not
    std::string fall_back_;  ///< in words
    double condition_ = 0;

    bool may_be_resumed_;
    RecycleSpace<T> recycled_;
    bool deflates_ = false;
    RecycleSpace<T>* recording_ = nullptr;
    Index first_recorded_ = 0;
    const RecycleSpace<T>* modes_ = nullptr;

    Sides sides_;
    std::unique_ptr<Matrix<T>> global_matrix_;  ///< these two serve a global method
    Buffer<T> global_scaling_;
    std::vector<std::shared_ptr<void>> wrappers_;  ///< around the preconditioner
    Spectrum spectrum_;
    std::unique_ptr<Method> method_;
};

}  // namespace krylith
