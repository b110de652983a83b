#pragma once

#include <span>
#include <vector>

#include "eigen/schur_form.hpp"

namespace krylith {

/// The part of the plane whose eigenvalues have more than a given merit.
struct WantedRegion {
    Which which;
    double merit;
    bool real_matrix;
    bool hermitian;            ///< if so, only the real axis counts
    ComplexDouble offset = 0;  ///< the merit is that of an eigenvalue `shifted_further` by this
};

/// That a random vector has so little of an eigenvector that a search passes it over.
inline constexpr double chance_of_missing = 1e-4;

/// The logarithm of the growth that shows an eigenvector. A random unit vector has about 1 / √n of each.
inline double needed_growth(Index rows) { return std::log(std::sqrt(static_cast<double>(rows)) / chance_of_missing); }

/// The polynomial p for which the latest vector of a restarted Arnoldi process is p(A) v, where v is the first. Its
/// roots are the Ritz values, present and discarded.
///
/// If yᴴA = z yᴴ for a unit y, then |p(z)| |yᴴv| = |yᴴp(A) v| ≤ 1. So where |p| is large, A has no eigenvalue that a
/// random v would show. That holds whether A is normal or not, and is what tells that none has been passed over.
class FilterPolynomial {
public:
    /// `locked` are the eigenvalues of an invariant subspace that the process is kept orthogonal to. They will be
    /// among the Ritz values, but are no roots.
    explicit FilterPolynomial(std::vector<ComplexDouble> locked = {}) : locked_(std::move(locked)) {}

    /// An Arnoldi step, by the length that its vector had before it was normalised.
    void add_step(double length) { log_divisor_ += std::log(length); }
    /// A product with A that came before the first step, likewise.
    void add_product(double length) {
        add_step(length);
        discarded_.emplace_back(0);
    }
    /// The Ritz values of a new cycle, the most wanted first.
    void set_ritz_values(std::vector<ComplexDouble> values);
    /// A restart, which keeps the first `kept` of them.
    void truncate(int kept);

    /// log |p(z)|. It is infinite once the Krylov space has closed.
    [[nodiscard]] double log_growth(ComplexDouble z) const;
    /// Whether log |p| reaches `needed` all over the region, but for the surroundings of the `known` eigenvalues.
    [[nodiscard]] bool grows_over(const WantedRegion& region, std::span<const ComplexDouble> known,
                                  double needed) const;

private:
    [[nodiscard]] bool closed() const { return log_divisor_ == -HUGE_VAL; }
    [[nodiscard]] std::vector<ComplexDouble> points_on_boundary(const WantedRegion& region) const;

    std::vector<ComplexDouble> locked_;
    std::vector<ComplexDouble> present_;
    std::vector<ComplexDouble> discarded_;
    std::vector<ComplexDouble> roots_;  ///< the present ones first
    double log_divisor_ = 0;
};

}  // namespace krylith
