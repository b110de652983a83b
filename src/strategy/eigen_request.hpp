#pragma once

// What an eigensolver is asked, and what it answers.

#include <krylith/eigensolver.hpp>

#include "core/stopwatch.hpp"
#include "eigen/schur_form.hpp"
#include "strategy/prepared_system.hpp"

namespace krylith {

inline constexpr int most_eigenpairs = 500;

/// The words for Which, as a list. `which_from` refuses any other, calling it `label`.
std::string which_choices();
Which which_from(std::string_view word, std::string_view label);
std::string_view word_of(Which which);

template <Scalar T>
struct EigenRequest {
    int count;
    /// With a shift it ranks the values 1 / (λ - σ), so that the largest magnitudes are the nearest.
    Which which;
    std::optional<ComplexDouble> shift{};  ///< in the user's units
    KnownVectors<T> start{};               ///< on the user's rows
    Hints<T> hints{};                      ///< for the preconditioners of A - σ M
    /// Both are collective, may be empty, and are called after each cycle or iteration.
    std::function<void(const Status&)> observer{};
    std::function<bool()> stop{};
};

template <Scalar T>
struct Eigenpairs {
    EigenReport report;  ///< in the user's units. A run that was stopped may have fewer values than were asked for.
    Index restarts = 0;
    /// In the order in which the rows are stored. They are orthonormal under the user's M if the pencil is Hermitian,
    /// and else of unit length. For a real pencil, a conjugate pair's columns are the real and the imaginary part of
    /// its first vector, unless there are `imaginary_parts`.
    Vectors<T> vectors;
    Vectors<T> imaginary_parts{};  ///< of each vector of a real pencil, whose values then need not come in pairs

    /// Collective. Gives the user's rows of each eigenvector in turn, in host or device memory. V is ComplexDouble, or
    /// double if the pencil is real and symmetric.
    template <Scalar V>
    void download(const System<T>& system, V* columns) const;
};

/// Estimates the time left in the present stage, be it converging or searching, from the rate since it began.
class CycleClock {
public:
    Status status(Index steps, double residual, double goal) {
        if (residual > first_residual_) {
            first_residual_ = residual;
            since_first_.lap();
        }
        const double gained = std::log(first_residual_ / residual);
        const double left = gained > 0 ? since_first_.seconds() * std::log(residual / goal) / gained : HUGE_VAL;
        if (residual <= goal) first_residual_ = 0;
        return {.iterations = steps, .relative_residual = residual, .seconds_left = residual > goal ? left : 0};
    }

private:
    Stopwatch since_first_;
    double first_residual_ = 0;
};

}  // namespace krylith
