#pragma once

#include <optional>

#include "eigen/pair_check.hpp"
#include "eigen/rayleigh_ritz.hpp"

namespace krylith {

/// A basis [X P W] with its products by A and M, and the pencil projected on it. X holds Ritz vectors, the lowest
/// first, and P search directions. Both are orthonormal under A - σ M, for a σ below the Ritz values. New vectors W are
/// multiplied once, and all other products follow by combination. All that returns no plain fact is collective, and
/// waits.
template <Scalar T>
class RitzSpace {
public:
    using Fault = typename RitzBasis<T>::Fault;

    /// A is `sign` times the a of the pencil, which must outlive it. There is room for so many `columns`.
    RitzSpace(const PairCheck<T>& pencil, double sign, int columns);

    /// Of X.
    [[nodiscard]] int size() const { return static_cast<int>(values_.size()); }
    [[nodiscard]] const std::vector<double>& values() const { return values_; }
    [[nodiscard]] Block<T> x() const { return basis_.part(0, size()); }
    [[nodiscard]] Block<T> mx() const { return (pencil_.has_mass() ? m_basis_ : basis_).part(0, size()); }
    /// xᴴM x
    [[nodiscard]] double mass_of(int j) const { return real(projected_.m(j, j)); }

    /// Where the next vectors are to be put.
    [[nodiscard]] Block<T> w(int count) const { return basis_.part(projected_.order(), count); }
    /// Free for the caller's use until the next `advance`.
    [[nodiscard]] Block<T> spare() const { return spare_.block(); }

    /// Of X. The residuals go to the spare columns.
    [[nodiscard]] std::vector<PairNorms> measure();

    /// Takes from `count` vectors of W their parts in X and P.
    void project(int count);
    /// Takes them in, and finds the lowest `wanted` Ritz vectors, with a direction for each of the `moving` ones.
    /// Vectors that are not finite are passed over.
    Fault advance(int count, int wanted, std::span<const int> moving = {});
    /// Replaces the combined products, in which rounding adds up, by real ones.
    void refresh();
    /// Keeps nothing but X from its `first` column on, and takes that in anew, by real products.
    Fault restart(int first = 0);

private:
    /// Multiplies W, and gives the pencil on the whole basis, unless that is not finite.
    [[nodiscard]] std::optional<ProjectedPencil<T>> with_w(int count);
    void take_values(int count);
    /// The first rank's result, since another processor's LAPACK may choose other signs.
    RitzBasis<T> solve(const ProjectedPencil<T>& pencil, const RitzTask& task) const;
    /// Sᴴ A W and Sᴴ M W, for the first `rows` columns of the basis. Not `by_w`, they come from the products of S.
    [[nodiscard]] ProjectedPencil<T> products_with_w(int rows, int count, bool by_w);

    const PairCheck<T>& pencil_;
    Workers workers_;
    double sign_;
    Vectors<T> basis_;
    Vectors<T> a_basis_;  ///< without the sign
    Vectors<T> m_basis_;  ///< empty for the identity
    Vectors<T> spare_;
    Buffer<T> small_;
    ProjectedPencil<T> projected_;  ///< on X and P
    std::vector<double> values_;
    double shift_ = 0;
    double lowest_ = 0;
    double distance_;  ///< of the next shift, below `lowest_`
};

}  // namespace krylith
