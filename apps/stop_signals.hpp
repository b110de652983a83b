#pragma once

namespace krylith::app {

/// From now on the signal does nothing but set `caught_signal`.
void catch_signal(int number);

/// The last that this process has caught, or 0.
int caught_signal();

}  // namespace krylith::app
