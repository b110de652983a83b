#pragma once

// What the two engines have in common.

#include <fmt/core.h>

#include <cstdio>
#include <cstring>
#include <limits>
#include <string>

#include "bindings/blas/engine.hpp"
#include "device/matrix_view.hpp"

namespace krylith::blas {

/// Calls work(T{}) with the scalar that BLAS names by this letter.
template <class Work>
void with_scalar(char type, const Work& work) {
    AnyMatrix kind = MatrixView<float>{};
    kind.single = type == 's' || type == 'c';
    kind.complex = type == 'c' || type == 'z';
    kind.visit([&]<class T>(MatrixView<T> /*none*/) { work(T{}); });
}

/// Fortran aligns a complex number less strictly than we do.
template <class T>
T read_scalar(const void* address) {
    T value;
    std::memcpy(&value, address, sizeof value);
    return value;
}

inline Op op_of(char letter) {
    if (letter == 'n') return Op::none;
    return letter == 't' ? Op::transpose : Op::adjoint;
}

inline std::size_t memory_limit(const Settings& settings) {
    constexpr double beyond_any_gpu = 1e18;
    const bool limited = settings.memory_bytes > 0 && settings.memory_bytes < beyond_any_gpu;
    return limited ? static_cast<std::size_t>(settings.memory_bytes) : std::numeric_limits<std::size_t>::max();
}

template <class Matrix>
std::string name_of(const GemmCall<Matrix>& call) {
    return fmt::format("{}gemm {} x {} x {}", call.type, call.m, call.n, call.k);
}

/// In one write, so that the lines of several ranks do not mix.
inline void say(const std::string& line) { std::fputs(("krylith: " + line + "\n").c_str(), stderr); }

/// A slow call should not be a riddle, nor should a loop flood the log: without `verbose`, only the first is reported.
class Setbacks {
public:
    void report(const Settings& settings, const std::string& line) {
        if (settings.verbose) return say(line);
        if (count_++ == 0) say(line + "; KRYLITH_BLAS_VERBOSE=1 reports later cases too");
    }

private:
    Index count_ = 0;
};

}  // namespace krylith::blas
