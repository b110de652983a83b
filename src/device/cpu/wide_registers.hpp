#pragma once

namespace krylith::cpu {

/// Runs `work`, which must be inlined, with AVX2 where the processor has it. A package is built for the oldest
/// processors, whose registers are half as wide. Products and sums stay apart, so both ways give the same bits.
template <class Work>
void with_wide_registers(const Work& work) {
#if defined(__x86_64__) && !defined(__AVX2__)
    if (__builtin_cpu_supports("avx2")) return [&]() __attribute__((target("avx2"), flatten)) {
            work();
        }
    ();
#endif
    work();
}

}  // namespace krylith::cpu
