#pragma once

#include "checkpoint/clock.hpp"
#include "checkpoint/record.hpp"
#include "strategy/prepared_system.hpp"

namespace krylith {

/// Follows one solve: resumes it from its checkpoint, and saves or stops it when the clock says so. All is collective.
template <class T>
class Checkpointer final : public SolveObserver<T> {
public:
    using Monitor = std::function<bool(const Status&)>;

    /// `x` is the caller's array, in host or device memory, with the rows and columns of `shape`. `monitor` may be
    /// empty. The context and the settings must outlive it.
    Checkpointer(const Context& context, const Settings& settings, SolveClock clock, Monitor monitor,
                 DenseBlock<T> shape, T* x);

    /// Takes x and the state from the file, if it exists, and saves there from now on. It refuses the file of another
    /// system, unless that `is_own`: of a solve that the caller has moved on from. After a change of the options that
    /// set the course of the solve, x is a mere guess.
    void use(io::CheckpointFile& file, io::Digest matrix, const T* b, KnownVectors<T> null_space, bool is_own);

    [[nodiscard]] bool saves() const override { return file_ != nullptr; }
    std::optional<SolveState<T>> earlier_state() override { return std::exchange(earlier_, {}); }
    std::function<bool()> interruption() override;
    [[nodiscard]] TimeAllowed time_for_set_up() const override;
    void give_up(const std::string& cause, bool fits_next_run) override;
    void begin() override;
    bool watch(const Status& status) override;
    bool pause(const typename SolveObserver<T>::Capture& capture) override;

    /// In place of those, for dense LU. Null if neither a file nor a limit calls for pauses. `host` is a context on the
    /// CPU, and must outlive the factors.
    [[nodiscard]] LuObserver<T>* for_dense_lu(const Context& host);

    /// Says where the solve began, and why it stopped.
    void explain(Report& report) const;

private:
    [[nodiscard]] DenseBlock<T> on_host(const T* values, Index columns) const;
    void take_up(Record<T> record);
    void commit(SolveState<T> state, std::optional<LuProgress> factors);
    /// `save` says whether it could.
    bool poll(double seconds_left, const std::function<bool()>& save);
    [[nodiscard]] bool has_stopped() const { return call_ > SolveClock::save_now; }

    const Context& context_;
    const Settings& settings_;
    SolveClock clock_;
    Monitor monitor_;
    DenseBlock<T> shape_;
    T* x_;

    io::CheckpointFile* file_ = nullptr;
    Fingerprint system_;
    std::optional<SolveState<T>> earlier_;
    std::optional<LuProgress> earlier_factors_;
    std::optional<LuObserver<T>> factoring_;
    std::string note_;

    SolveClock::Call call_ = SolveClock::go_on;
    bool has_begun_ = false;
    bool cut_set_up_ = false;
    bool in_vain_ = false;  ///< the time limit ended the first set-up, and so would end that of another run
};

}  // namespace krylith
