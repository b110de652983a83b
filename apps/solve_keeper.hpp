#pragma once

#include "solve_clock.hpp"
#include "solver/checkpoint.hpp"

namespace krylith::app {

/// Resumes a solve from its checkpoint, and saves or stops it when the clock says so. All is collective.
template <class T>
class SolveKeeper {
public:
    /// `x` is the block that the solve works on. Both must outlive the keeper.
    SolveKeeper(SolveClock& clock, DenseBlock<T>& x) : clock_(clock), x_(x) {
        continuity_.pause = [this](const typename Continuity<T>::Take& take) { return pause(take); };
    }
    SolveKeeper(const SolveKeeper&) = delete;
    SolveKeeper& operator=(const SolveKeeper&) = delete;

    /// Takes x and the snapshot from the file, if it exists, and saves there from now on.
    void use(io::CheckpointFile& file, const Fingerprint& system, const Options& options) {
        auto found = checkpoint_.emplace(file, system, options).load(x_);
        continuity_.resumed = std::move(found.snapshot);
        continuity_.takes = true;
        note_ = std::move(found.note);
        path_ = file.path();
    }

    [[nodiscard]] Continuity<T>* continuity() { return &continuity_; }

    /// Between the set-up and the solve.
    void start() {
        constexpr Index most_state_vectors = 5;
        clock_.start(static_cast<double>(x_.global_rows * (x_.columns + most_state_vectors)) * sizeof(T));
    }

    [[nodiscard]] bool stopped() const { return call_ > SolveClock::save; }

    /// Says where the solve began, and why it stopped.
    void explain(Report& report) const {
        if (!note_.empty()) report.notes.insert(report.notes.begin(), note_);
        if (report.reason != "stopped") return;
        report.diagnosis =
            fmt::format("{}; {}", SolveClock::cause(call_),
                        checkpoint_ ? fmt::format("the solve is saved in {}, and the same command resumes it", path_)
                                    : "go on from this x with --x0, or use --checkpoint");
    }

private:
    bool pause(const typename Continuity<T>::Take& take) {
        call_ = clock_.poll();
        if (call_ != SolveClock::go_on && checkpoint_) {
            checkpoint_->save(take(), x_);
            clock_.saved();
        }
        return stopped();
    }

    SolveClock& clock_;
    DenseBlock<T>& x_;
    Continuity<T> continuity_;
    std::optional<Checkpoint<T>> checkpoint_;
    SolveClock::Call call_ = SolveClock::go_on;
    std::string note_;
    std::string path_;
};

}  // namespace krylith::app
