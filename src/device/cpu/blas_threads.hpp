#pragma once

#include <cblas.h>

namespace krylith::cpu {

/// Sets how many threads OpenBLAS uses, for as long as it lives.
class BlasThreads {
public:
    explicit BlasThreads(int count) : before_(openblas_get_num_threads()) { openblas_set_num_threads(count); }
    BlasThreads(const BlasThreads&) = delete;
    BlasThreads& operator=(const BlasThreads&) = delete;
    ~BlasThreads() { openblas_set_num_threads(before_); }

private:
    int before_;
};

}  // namespace krylith::cpu
