#pragma once

#include <fmt/core.h>

#include <krylith/error.hpp>
#include <utility>

namespace krylith {

/// Throws an InputError. Call it inside Communicator::agree, or on grounds that all ranks share.
template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> message, Args&&... args) {
    throw InputError(fmt::format(message, std::forward<Args>(args)...));
}

/// Throws a MachineError on this rank.
template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) {
    throw MachineError(fmt::format(message, std::forward<Args>(args)...));
}

}  // namespace krylith
