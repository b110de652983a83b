#pragma once

#include <initializer_list>
#include <krylith/collective.hpp>
#include <krylith/report.hpp>

#include "core/errors.hpp"
#include "device/interop.hpp"
#include "solve/callbacks.hpp"
#include "solve/settings.hpp"

namespace krylith {

/// An array of the caller's, before it is trusted.
struct Argument {
    template <class T>
    Argument(const char* its_name, std::span<T> values)
        : name(its_name), data(values.data()), count(values.size()), alignment(alignof(T)) {}

    /// Nothing if it is in host memory, or empty.
    [[nodiscard]] std::optional<int> gpu() const { return count > 0 ? gpu_holding(data) : std::nullopt; }

    const char* name;
    const void* data;
    std::size_t count;
    std::size_t alignment;
};
using ArgumentList = std::initializer_list<Argument>;

/// The state behind a public class, which a move leaves null.
template <class State>
State& state_of(const std::unique_ptr<State>& state) {
    if (!state) refuse("this object was moved from; assign a new one to it first");
    return *state;
}

/// What the public classes have in common: the ranks, the options, the GPU and the caller's stream. It is declared
/// before all that lives on its device.
class Session {
public:
    /// Collective. `kind` names the class and its scalar, on which the ranks must agree. One that
    /// `may_delegate` stays on the CPU if only some of its ranks are to work.
    Session(MPI_Comm communicator, const Options& options, const std::string& kind, bool may_delegate = false);

    [[nodiscard]] const Settings& settings() const { return settings_; }
    [[nodiscard]] const Context& context() const { return *context_; }
    [[nodiscard]] const Communicator& ranks() const { return context_->ranks(); }
    /// Empty if all ranks work.
    [[nodiscard]] const std::vector<int>& workers() const { return workers_; }
    [[nodiscard]] std::optional<int> gpu() const { return gpu_of(context_->device()); }
    [[nodiscard]] CudaStream stream() const { return stream_; }
    void set_stream(CudaStream stream) { stream_ = stream; }

    /// Collective. Whatever refers to the settings sees the new values. If it refuses them, nothing changes.
    void set_tolerances(double rtol, double atol, Index max_iterations);

    /// Collective. Runs a member of a public class, with the GPU current, if all ranks are in the one called `name`.
    template <class Work>
    auto call(const char* name, const Work& work) {
        enter(name);
        const GpuScope scope(gpu());
        try {
            return work();
        } catch (const CallbackFailure& failure) {
            if (failure.own) std::rethrow_exception(failure.own);
            throw CallbackError(failure.message);
        } catch (const InputError&) {
            throw;
        } catch (const std::exception& error) {
            const auto* fault = dynamic_cast<const MachineError*>(&error);
            if (fault == nullptr || !fault->on_every_rank()) failed_alone_ = true;
            throw;
        }
    }

    /// Collective, within `call`. Moves to the GPU that holds the arrays, if that is another on any rank. `vacate` must
    /// then release all that lives on the old one.
    void move_to_gpu_of(ArgumentList arrays, const std::function<void()>& vacate);

    /// Not collective. Refuses an array that is null, misaligned, or in a GPU's memory while the work is on the CPU.
    void check(const Argument& array) const;
    /// Collective, within `call`. Checks the arrays, which must not be on another GPU, and follows the caller's stream.
    void admit(ArgumentList arrays) const;

    /// Collective. The bytes that the GPUs have downloaded since the last time.
    Index take_bytes_to_host();

    /// For the owner's destructor: keeps the GPU current until the session ends. Neither waits for another rank.
    void close() noexcept;

private:
    void enter(const char* name) const;

    std::optional<GpuScope> closing_;
    Settings settings_;
    std::vector<int> workers_;
    std::unique_ptr<Context> context_;
    CudaStream stream_ = nullptr;
    Index reported_bytes_ = 0;
    bool failed_alone_ = false;  ///< the ranks may then be out of step
};

}  // namespace krylith
