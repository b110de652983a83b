#pragma once

#include <span>
#include <vector>

#include "comm/communicator.hpp"
#include "device/kernel.hpp"

namespace krylith {

/// Which eigenvalues are wanted.
enum class Which {
    largest_magnitude,
    smallest_magnitude,
    largest_real,
    smallest_real,
    largest_imaginary,
    smallest_imaginary
};

/// How much an eigenvalue is wanted; two merits differ by no more than their eigenvalues do. For a real matrix the
/// imaginary part counts without its sign, so that the halves of a conjugate pair stay together.
double merit(Which which, ComplexDouble value, bool real_matrix);

/// From an eigenvalue 1 / (λ - σ) of a shifted inverse to 1 / (λ - σ - offset). It stays finite.
ComplexDouble shifted_further(ComplexDouble value, ComplexDouble offset);

/// Turns A V = V H + v hᵀ, where H is m × m, into A (V Q) = (V Q) S + v bᵀ, with Q unitary and the most wanted
/// eigenvalues first on the diagonal of S. S is upper triangular, but for a 2 × 2 block for each conjugate pair if
/// T is real, and diagonal if A is Hermitian. With a band, v, h and b have `width` columns. All of it is in host
/// memory.
template <Scalar T>
class SchurForm {
public:
    explicit SchurForm(int order, int width = 1)
        : order_(order), width_(width), entries_(Index{order} * (2 * order + width), T{0}) {}

    /// `h` is H above hᵀ. If `hermitian`, only its lower triangle is read. The eigenvalues rank as they would when
    /// `shifted_further` by the offset.
    /// Collective. Another processor's LAPACK may choose other signs, or other vectors of a cluster, so rank 0 speaks
    /// for all.
    void compute(const Communicator& ranks, Block<T> h, bool hermitian, Which which, ComplexDouble offset = 0);

    [[nodiscard]] int order() const { return order_; }
    [[nodiscard]] T s(int i, int j) const { return entries_[order_ * (order_ + j) + i]; }
    [[nodiscard]] T b(int j, int column = 0) const { return entries_[(2 * order_ + column) * order_ + j]; }
    /// The first `count` columns of Q, without gaps.
    [[nodiscard]] std::span<const T> q(int count) const { return std::span(entries_).first(order_ * count); }

    /// Of a conjugate pair, the one with the positive imaginary part comes first.
    [[nodiscard]] ComplexDouble value(int position) const;
    /// Whether the first `count` columns end in the middle of a conjugate pair.
    [[nodiscard]] bool splits_pair(int count) const {
        return count > 0 && count < order_ && s(count, count - 1) != T{0};
    }
    /// `count`, or one more if that completes a pair.
    [[nodiscard]] int whole(int count) const { return splits_pair(count) ? count + 1 : count; }
    /// The first `count` values.
    [[nodiscard]] std::vector<ComplexDouble> values(int count) const;
    /// What a restart keeps: those needed and half of the rest, whose Ritz values would otherwise have to be filtered
    /// out again.
    [[nodiscard]] int columns_to_keep(int count, int needed) const;
    /// Writes the first `kept` columns of S above those of bᵀ, and zeros below.
    void write_truncated(Block<T> h, int kept) const;
    /// The norm of b[first, end): how far those columns of V Q are from invariant.
    [[nodiscard]] double residual(int first, int end) const;

    /// Collective. A residual is a change to A, and can move an eigenvalue by far more unless A is normal. These are
    /// the largest that leave each of the first values its accuracy.
    [[nodiscard]] std::vector<double> bearable_residuals(const Communicator& ranks,
                                                         std::span<const double> accuracies) const;
    /// Collective. The condition 1 / |yᴴx| of the first `count` values, as eigenvalues of H.
    [[nodiscard]] std::vector<double> conditions(const Communicator& ranks, int count) const;

    /// Collective. Eigenvectors of H for the first `count` values, which must not split a pair, as columns without
    /// gaps. A pair's columns are the real and the imaginary part of the vector of its first value.
    [[nodiscard]] std::vector<T> eigenvectors(const Communicator& ranks, int count) const;

private:
    void decompose(Block<T> h, bool hermitian, Which which, ComplexDouble offset);
    void sort(Which which, ComplexDouble offset);
    /// About the norm of the least change to H that makes z an eigenvalue.
    [[nodiscard]] double backward_error(ComplexDouble z) const;
    /// The left or right eigenvectors of the leading block of S.
    [[nodiscard]] std::vector<T> triangle_vectors(char side, int order) const;

    int order_;
    int width_;
    std::vector<T> entries_;
};

}  // namespace krylith
