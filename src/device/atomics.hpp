#pragma once

// For kernels whose threads meet on a number, where the order in which they come does not change the outcome.

#include "core/types.hpp"

namespace krylith {

/// Adds one, safely among threads, and returns the count before.
KRYLITH_HD Index take_ticket(Index* counter) {
#ifdef __CUDA_ARCH__
    return static_cast<Index>(atomicAdd(reinterpret_cast<unsigned long long*>(counter), 1ULL));
#else
    return __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED);
#endif
}

/// The same for any amount.
KRYLITH_HD Index add_shared(Index* counter, Index amount) {
#ifdef __CUDA_ARCH__
    return static_cast<Index>(
        atomicAdd(reinterpret_cast<unsigned long long*>(counter), static_cast<unsigned long long>(amount)));
#else
    return __atomic_fetch_add(counter, amount, __ATOMIC_RELAXED);
#endif
}

KRYLITH_HD LocalIndex add_shared(LocalIndex* counter, LocalIndex amount) {
#ifdef __CUDA_ARCH__
    return atomicAdd(counter, amount);
#else
    return __atomic_fetch_add(counter, amount, __ATOMIC_RELAXED);
#endif
}

/// Sets bits of a word, safely among threads.
KRYLITH_HD void set_bits(std::uint32_t* word, std::uint32_t bits) {
#ifdef __CUDA_ARCH__
    if ((*word & bits) != bits) atomicOr(word, bits);
#else
    if ((__atomic_load_n(word, __ATOMIC_RELAXED) & bits) != bits) __atomic_fetch_or(word, bits, __ATOMIC_RELAXED);
#endif
}

/// The same without a look at the word, so that a GPU's thread does not wait for it.
KRYLITH_HD void send_bits(std::uint32_t* word, std::uint32_t bits) {
#ifdef __CUDA_ARCH__
    atomicOr(word, bits);
#else
    set_bits(word, bits);
#endif
}

/// Reads a number that other threads may be changing.
template <class I>
KRYLITH_HD I load_shared(const I* held) {
#ifdef __CUDA_ARCH__
    return *static_cast<const volatile I*>(held);
#else
    return __atomic_load_n(held, __ATOMIC_RELAXED);
#endif
}

/// Writes a number that other threads may be reading or writing.
template <class I>
KRYLITH_HD void store_shared(I* held, I value) {
#ifdef __CUDA_ARCH__
    *static_cast<volatile I*>(held) = value;
#else
    __atomic_store_n(held, value, __ATOMIC_RELAXED);
#endif
}

/// Stores `value` if `expected` is held, safely among threads, and returns what was held.
KRYLITH_HD LocalIndex replace_shared(LocalIndex* held, LocalIndex expected, LocalIndex value) {
#ifdef __CUDA_ARCH__
    return atomicCAS(held, expected, value);
#else
    __atomic_compare_exchange_n(held, &expected, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    return expected;
#endif
}

/// Keeps the lower of the two, safely among threads.
KRYLITH_HD void lower_to(LocalIndex* held, LocalIndex value) {
#ifdef __CUDA_ARCH__
    if (value < *held) atomicMin(held, value);
#else
    LocalIndex seen = __atomic_load_n(held, __ATOMIC_RELAXED);
    while (value < seen && !__atomic_compare_exchange_n(held, &seen, value, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
    }
#endif
}

/// Keeps the larger of two numbers that are not negative, safely among threads. Their bits order them.
KRYLITH_HD void raise_shared(double* held, double value) {
#ifdef __CUDA_ARCH__
    if (value > *held) atomicMax(reinterpret_cast<long long*>(held), __double_as_longlong(value));
#else
    double seen = 0;
    __atomic_load(held, &seen, __ATOMIC_RELAXED);
    while (value > seen && !__atomic_compare_exchange(held, &seen, &value, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
    }
#endif
}

}  // namespace krylith
