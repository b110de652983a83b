#pragma once

#include <mpi.h>

#include <functional>
#include <krylith/error.hpp>

namespace krylith {

/// A callback threw on another rank. That rank gets the callback's own exception, from the same call.
class CallbackError : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// Collective. Runs `local_work`, which must not communicate. If it throws on any rank, every rank throws: an
/// InputError if the lowest such rank threw one, and otherwise a MachineError, with that rank's message.
///
///     agree(communicator, [&] { options.set(name, value); });
void agree(MPI_Comm communicator, const std::function<void()>& local_work);

}  // namespace krylith
