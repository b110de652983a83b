#pragma once

#include <unistd.h>

#include <array>

namespace krylith {

/// Ends in a zero. Its size is fixed, so that it can be sent.
using HostName = std::array<char, 72>;

inline HostName host_name() {
    HostName name{};
    gethostname(name.data(), name.size() - 1);
    return name;
}

}  // namespace krylith
