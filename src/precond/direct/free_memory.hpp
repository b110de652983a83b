#pragma once

namespace krylith {

/// What this process may still allocate on the host, within the limits of its node and its job.
double free_host_bytes();

}  // namespace krylith
