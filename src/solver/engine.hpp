#pragma once

#include "solver/driver.hpp"
#include "solver/system.hpp"

namespace krylith {

/// Vectors that the user knows of a matrix: this rank's rows of each in turn, in host memory.
template <class T>
struct KnownVectors {
    const T* values = nullptr;
    int count = 0;
};

template <class T>
struct Hints {
    KnownVectors<T> null_space{};
    KnownVectors<T> near_null{};
};

/// The solver behind the public API: turns settings into a partition and a ladder of preconditioned
/// methods, and takes right-hand sides up it. All is collective.
template <Scalar T>
class Engine {
public:
    /// `settings` and the system's context must outlive the engine. `owners` is as in Solver::setup.
    Engine(System<T> system, const Settings& settings, std::optional<std::span<const int>> owners = {},
           const Hints<T>& hints = {});

    /// `b` and `x` are in host memory, with system().user_rows() rows for each right-hand side in turn.
    Report solve(const T* b, T* x, int right_hand_sides, const std::function<void(const Status&)>& observer = {});

    [[nodiscard]] const System<T>& system() const { return system_; }

private:
    using Observer = std::function<void(const Status&)>;

    [[nodiscard]] Vectors<T> upload(const KnownVectors<T>& known) const;
    void prepare(const KnownVectors<T>& null_space);
    [[nodiscard]] Tuner tuner_for(const Rung& rung);
    bool set_up_rung();
    Stop climb(int column, const Observer& observer);
    void record(std::string ending, Index iterations);
    [[nodiscard]] bool repartition_pays(double iterations_left) const;
    void describe(Report& report);

    const Context& context_;
    const Settings& settings_;
    System<T> system_;
    Traits traits_;
    Rungs rungs_;
    Ladder ladder_;
    Plan plan_;  ///< of the last attempt
    Vectors<T> near_null_;
    Workload work_;
    MachineRates rates_;
    bool may_repartition_ = false;
    std::optional<Driver<T>> driver_;
    std::vector<Report::Attempt> attempts_;
    std::string first_legs_;  ///< what the tuner made of the first attempt, once that is over
    std::vector<std::string> notes_;
};

}  // namespace krylith
