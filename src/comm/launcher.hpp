#pragma once

namespace krylith {

/// How many tasks the launcher has started side by side, going by its environment variables; 1 if there is no sign of
/// one. An MPI that does not speak the launcher's protocol makes each of them a job of one rank, and says nothing.
int tasks_launched();

struct PlaceOnNode {
    int task = 0;
    int tasks = 1;
};

/// From the same variables, for code that cannot ask MPI.
PlaceOnNode place_on_node();

}  // namespace krylith
