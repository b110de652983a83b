#pragma once

#include <cblas.h>

#include "core/errors.hpp"
#include "core/host_memory.hpp"

namespace krylith::cpu {

/// Sets how many threads OpenBLAS uses, for as long as it lives.
class BlasThreads {
public:
    /// `callers` of our threads may call it at once. It maps a buffer for each thread at work, and tries for ever if it
    /// cannot, so too little room is an error here.
    explicit BlasThreads(int count, int callers = 1) : before_(openblas_get_num_threads()) {
        constexpr double buffer_bytes = 135e6;
        if (const double needed = buffer_bytes * count * callers; bytes_left_by_ulimit() < needed)
            fail("out of host memory: OpenBLAS needs {:.3g} GB below the ulimit; raise that, or use more nodes",
                 needed / 1e9);
        openblas_set_num_threads(count);
    }
    BlasThreads(const BlasThreads&) = delete;
    BlasThreads& operator=(const BlasThreads&) = delete;
    ~BlasThreads() { openblas_set_num_threads(before_); }

private:
    int before_;
};

}  // namespace krylith::cpu
