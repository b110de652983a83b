#pragma once

#include <functional>

#include "eigen/ritz_space.hpp"

namespace krylith {

struct LobpcgTask {
    int count = 1;
    double sign = 1;  ///< the lowest eigenvalues of sign · a are wanted, and all values here are those
    double rtol = 1e-8;
    double atol = 0;
    int window = 1;     ///< the wanted pairs that are iterated on at one time
    Index most_finite;  ///< a bound on the number of finite eigenvalues
};

/// Eigenpairs in rising order. The vectors are orthonormal under m.
template <Scalar T>
struct Modes {
    std::vector<double> values;
    Vectors<T> vectors;
};

/// The locally optimal block preconditioned conjugate gradient method (Knyazev, 2001), for a Hermitian pencil in which
/// a shift makes A - σ M definite. The basis is handled after Duersch, Shao, Yang and Gu (2018). Pairs that have
/// converged stay in it, but are no longer preconditioned. If more are wanted than the window holds, they leave it in
/// groups, and all later vectors are kept orthogonal to them. All that returns no plain fact is collective, and waits.
template <Scalar T>
class Lobpcg {
public:
    using Fault = typename RitzBasis<T>::Fault;
    /// w ≈ (A - σ M)⁻¹ r, up to a factor for each column. `sizes` are those of the columns of r, as PairNorms weighs
    /// them. It may change from step to step.
    using Inverse = std::function<void(Block<T> r, std::span<const double> sizes, Block<T> w)>;

    /// The vectors that it holds beside the result, for each wanted pair of its window.
    static constexpr int vectors_for_each = 16;

    Lobpcg(const PairCheck<T>& pencil, const LobpcgTask& task);

    /// Before the first step. `fill(j, column)` gives one of `count` vectors to start from.
    void start(int count, const std::function<void(int, T*)>& fill);
    void step(const Inverse& inverse);
    /// Goes on from real products. Random vectors then take the place of the unwanted ones, and have to converge as far
    /// as the wanted if it is `thorough`.
    void search_on(bool thorough);

    [[nodiscard]] Fault fault() const { return fault_; }
    /// By the products that it has combined.
    [[nodiscard]] bool has_converged() const {
        return fault_ == Fault::none && moving_.empty() && fresh_ == 0 && converged() >= task_.count;
    }
    [[nodiscard]] int converged() const { return locked() + converged_; }
    [[nodiscard]] int locked() const { return static_cast<int>(locked_values_.size()); }
    /// The Ritz values in the window, which go on past the wanted ones.
    [[nodiscard]] const std::vector<double>& values() const { return space_.values(); }
    [[nodiscard]] int wanted_in_window() const { return std::min(task_.count - locked(), task_.window); }
    /// The worst relative residual of a wanted pair, and the digits that all in the window have yet to gain.
    [[nodiscard]] double residual() const { return residual_; }
    [[nodiscard]] double digits_left() const { return digits_left_; }
    [[nodiscard]] int moving() const { return static_cast<int>(moving_.size()); }
    /// The Ritz value below which rounding hides a lowest one from zero.
    [[nodiscard]] double rounding() const { return rounding_; }

    /// The best so far. They may be fewer than are wanted.
    [[nodiscard]] Modes<T> modes() const;

private:
    [[nodiscard]] int block_size() const;
    void judge();
    [[nodiscard]] double shortfall(const PairNorms& norms) const;
    void lock(int count);
    void release_highest();
    void project_off_locked(Block<T> w);

    const PairCheck<T>& pencil_;
    Workers workers_;
    LobpcgTask task_;
    int guards_;
    RitzSpace<T> space_;
    Vectors<T> locked_;
    Vectors<T> m_locked_;  ///< empty for the identity
    std::vector<double> locked_values_;
    Buffer<T> parts_;  ///< of W in the locked vectors

    std::vector<PairNorms> norms_;
    std::vector<int> moving_;
    int fresh_ = 0;  ///< random vectors that the next step takes in
    std::uint64_t seed_ = 0;
    bool thorough_ = false;
    Fault fault_ = Fault::none;
    int converged_ = 0;
    double residual_ = HUGE_VAL;
    double digits_left_ = HUGE_VAL;
    double rounding_ = 0;
    double least_digits_ = HUGE_VAL;
    int steps_to_refresh_ = 0;
    int refreshes_ = 0;
    int idle_steps_ = 0;  ///< since those last fell
};

/// Collective. The lowest eigenpairs of a small pencil, by LAPACK. There are none if it is not definite.
template <Scalar T>
Modes<T> dense_modes(const PairCheck<T>& pencil, int count, double sign);

}  // namespace krylith
