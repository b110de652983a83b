#pragma once

#include <string>

namespace krylith::app {

/// From now on the signal does nothing but set `caught_signal`.
void catch_signal(int number);

/// The last that this process has caught, in words, or nothing.
std::string caught_signal();

}  // namespace krylith::app
