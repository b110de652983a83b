#pragma once

#include "solve/iteration.hpp"
#include "solve/mesh/given_mesh.hpp"
#include "solve/system.hpp"
#include "strategy/rebuild_policy.hpp"
#include "strategy/recycling.hpp"
#include "strategy/strategy.hpp"

namespace krylith {

/// Vectors that the user knows of a matrix: this rank's rows of each in turn, in host or device memory.
template <class T>
struct KnownVectors {
    const T* values = nullptr;
    int count = 0;
};

template <class T>
struct Hints {
    KnownVectors<T> null_space{};
    KnownVectors<T> near_null{};
    KnownVectors<T> fields{};  ///< one, with the field of each unknown
    GivenMesh mesh{};
    std::shared_ptr<SparseMatrix<T>> preconditioner_matrix{};  ///< on the user's rows, and stored in their order
    std::shared_ptr<CallbackMatrix<T>> preconditioner{};       ///< on the user's rows
    bool has_new_vectors = false;                              ///< near-null ones or fields, since the last set-up
};

/// What lasts from one iterative solve to the next: the matrix on its partition and under its scaling, the strategy for
/// it, and the iteration of the current attempt. All is collective.
template <Scalar T>
class PreparedSystem {
public:
    /// `settings` and the system's context must outlive it.
    PreparedSystem(System<T> system, const Settings& settings, const Hints<T>& hints = {});

    /// Takes new hints and, if given, new values, as System::with_values takes them. It keeps the partition, the
    /// measured rates and the attempt that last converged. If it refuses the values or the hints, nothing changes.
    void update(std::optional<DeviceCsr<T>> rows, const Hints<T>& hints);

    /// Sets up the strategy's attempt or, if memory is too short for that, the next. False if none is left to go on
    /// with; before anything has run, that is an error.
    bool set_up(bool may_be_resumed = false);
    /// Null until then, and after any of the calls above.
    [[nodiscard]] Iteration<T>* iteration() { return iteration_ && iteration_->ready() ? &*iteration_ : nullptr; }
    void forget_iteration() { iteration_.reset(); }
    /// After the iteration has failed. True if its preconditioner has a safer form, which `set_up` then makes.
    bool distrust_preconditioner();
    /// True if the policy wants a fresh multigrid, which `set_up` then makes.
    bool drop_worn_multigrid();
    [[nodiscard]] RebuildPolicy& rebuild_policy() { return rebuild_policy_; }

    /// From now on, solves learn from those before them.
    void recycle() { recycling_.emplace(*matrix_); }
    /// Null until then.
    [[nodiscard]] Recycling<T>* recycling() { return recycling_ ? &*recycling_ : nullptr; }
    /// After an error. True if it may be a lack of memory and the recycling has now freed some.
    bool gives_way_to(const MachineError& error) { return error.on_every_rank() && recycling_ && recycling_->forget(); }

    [[nodiscard]] const System<T>& system() const { return system_; }
    [[nodiscard]] ScaledSystem<T>& scaled() { return *scaled_; }
    [[nodiscard]] Strategy& strategy() { return strategy_; }
    [[nodiscard]] Findings& findings() { return findings_; }

    /// Completes a report that has its times. `stopped` is whether the caller has ended the solve.
    void conclude(Report& report, const Outcomes& outcomes, bool stopped);

private:
    /// The user's vectors on the device, checked.
    struct Known {
        std::optional<NullSpace<T>> null_space{};
        NullSides null_sides{};
        Vectors<T> near_null{};
        Vectors<T> fields{};
        std::shared_ptr<const MeshHints<T>> mesh{};
    };

    /// The `earlier` mesh, which may be null, is kept unless the hints have a new one.
    [[nodiscard]] Known upload(const Hints<T>& hints, std::shared_ptr<const MeshHints<T>> earlier) const;
    [[nodiscard]] Clues<T> clues_in(const Known& known) const {
        return {known.mesh.get(), known.fields.block().columns > 0, known.near_null.block().columns > 0,
                given_rows_.data()};
    }
    /// Refuses a null space that is none of this matrix.
    static void find_null_sides(Known& known, const EquilibratedMatrix<T>& matrix);
    [[nodiscard]] std::shared_ptr<OutsidePreconditioner<T>> outside_of(const Hints<T>& hints) const;
    void prepare();
    void set_up_attempt(bool may_be_resumed);

    const Context& context_;
    const Settings& settings_;
    System<T> system_;
    Buffer<LocalIndex> given_rows_;
    std::unique_ptr<EquilibratedMatrix<T>> matrix_;  ///< of the system
    std::shared_ptr<OutsidePreconditioner<T>> outside_;
    Known known_;
    Strategy strategy_;
    std::unique_ptr<Operator<T>> outside_in_our_order_;
    std::optional<ScaledSystem<T>> scaled_;
    Findings findings_;
    typename Preconditioning<T>::Made reusable_;  ///< from before an update, until the next set-up
    RebuildPolicy rebuild_policy_{settings_.max_iterations};
    std::optional<Recycling<T>> recycling_;
    std::optional<Iteration<T>> iteration_;
    bool last_failed_ = false;  ///< the last solve, unless it was stopped
};

}  // namespace krylith
