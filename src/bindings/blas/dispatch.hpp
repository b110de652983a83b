#pragma once

// Which calls we take, and the engines that take them.

#include <atomic>

#include "bindings/blas/engine.hpp"

namespace krylith::blas {

/// The default. Sixteen cores keep up with the link up to order 500, and a small gain would not repay starting CUDA.
inline constexpr double usual_threshold = 1000;

/// Read from the environment at the first call.
const Settings& settings();

/// The order of the square product that does as much work for each byte that it moves: the harmonic mean of the
/// dimensions, which must be positive, and twice that for complex numbers.
inline bool reaches(double threshold, char type, Index m, Index n, Index k) {
    const auto rows = static_cast<double>(m);
    const auto columns = static_cast<double>(n);
    const auto depth = static_cast<double>(k);
    const double weight = type == 'c' || type == 'z' ? 6 : 3;
    return weight * rows * columns * depth >= threshold * (rows * columns + (rows + columns) * depth);
}

/// n, t or c; or 0 for a letter that BLAS refuses.
char op_named(char letter);
bool is_zero(char type, const void* scalar);

/// While one lives, this thread's calls pass straight on. They come from our engines, or from the library behind.
class Exemption {
public:
    Exemption();
    Exemption(const Exemption&) = delete;
    Exemption& operator=(const Exemption&) = delete;
    ~Exemption();

    static bool holds();
    static void grant_for_good();
};

/// A library beside ours that is opened when it is first needed.
class Engine {
public:
    constexpr explicit Engine(const char* file) : file_(file) {}

    /// Null if this process is not to use it: on a machine without a GPU, or in the child of a process that has.
    [[nodiscard]] void* find(const char* name);
    /// For the rest of the process. It ends that if the settings insist on a GPU. Only a reason that the user would not
    /// expect is printed unasked.
    void retire(const char* why, bool unexpected = false);

private:
    const char* file_;
    std::atomic<void*> library_ = nullptr;
    std::atomic<bool> retired_ = false;
};

}  // namespace krylith::blas
