#pragma once

#include "solver/driver.hpp"
#include "solver/system.hpp"

namespace krylith {

/// The solver behind the public API: turns settings into a partition, a preconditioner and a tuned method,
/// and takes right-hand sides through them. All is collective.
template <Scalar T>
class Engine {
public:
    /// `settings` and the system's context must outlive the engine. `owners` is as in Solver::setup.
    Engine(System<T> system, const Settings& settings, std::optional<std::span<const int>> owners = {});

    /// `b` and `x` are in host memory, with system().user_rows() rows for each right-hand side in turn.
    Report solve(const T* b, T* x, int right_hand_sides, const std::function<void(const Status&)>& observer = {});

    [[nodiscard]] const System<T>& system() const { return system_; }

private:
    void prepare();
    [[nodiscard]] bool repartition_pays(double iterations_left) const;
    void describe(Report& report);

    const Context& context_;
    const Settings& settings_;
    System<T> system_;
    Recipe<T> recipe_;
    MethodKind method_ = MethodKind::gmres;
    Workload work_;
    MachineRates rates_;
    bool may_repartition_ = false;
    Index nonzeros_;
    std::optional<Driver<T>> driver_;
    std::vector<std::string> notes_;
};

}  // namespace krylith
