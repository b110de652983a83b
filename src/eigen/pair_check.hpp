#pragma once

#include "krylov/lanczos.hpp"
#include "linalg/matrix.hpp"

namespace krylith {

/// Collective, and only enqueues. y = op x for any number of vectors, of which up to max_batch share a pass. Both
/// blocks have the stride of Vectors, and the operator has been widened.
template <Scalar T>
void apply_in_batches(Operator<T>& op, Block<T> x, Block<T> y);

/// The sizes of one residual r = a x - λ m x. W is diagonal, with 1 / √(size of the row of a + |λ| size of that of m).
/// The sizes are about the diagonals, and change with the units of the unknowns as those do, so the ratios have none.
struct PairNorms {
    double residual = 0;        ///< ‖W r‖
    double force = 0;           ///< ‖W λ m x‖
    double vector = 0;          ///< ‖W⁻¹ x‖, to which the rounding of the products is proportional
    double plain_residual = 0;  ///< ‖r‖
    double plain_vector = 0;    ///< ‖x‖
    double plain_mass = 0;      ///< ‖m x‖
    double value = 0;           ///< |λ|

    /// The least relative change to the scaled matrices that makes the pair exact.
    [[nodiscard]] double backward_error() const { return residual == 0 ? 0 : residual / vector; }
};

/// Judges eigenpairs of a x = λ m x in a norm that units cannot fool. What takes vectors or operators is collective.
template <Scalar T>
class PairCheck {
public:
    /// Null `m` stands for the identity. Both must outlive it, and are widened to max_batch. An operator whose diagonal
    /// is not known has its rows' sizes estimated.
    PairCheck(Matrix<T>& a, bool a_has_diagonal, Matrix<T>* m, bool m_has_diagonal);

    [[nodiscard]] const Context& context() const { return a_.context(); }
    [[nodiscard]] const RowRange& range() const { return a_.range(); }
    [[nodiscard]] bool has_mass() const { return m_ != nullptr; }

    /// As apply_in_batches.
    void apply_a(Block<T> x, Block<T> y) const;
    void apply_m(Block<T> x, Block<T> y) const;

    /// From real products. Waits. x is one column or, for a real pencil and a complex value, the real and the imaginary
    /// part, which may lie at any stride.
    [[nodiscard]] PairNorms measure(ComplexDouble value, Block<T> x) const;
    /// The same for real values, one for each column, from products that are at hand. The residuals go to `r`.
    [[nodiscard]] std::vector<PairNorms> measure(std::span<const double> values, Block<T> x, Block<T> ax, Block<T> mx,
                                                 Block<T> r) const;

    /// What rtol bounds: the residual over the force, with an allowance for rounding that lets a zero eigenvalue pass.
    /// A pair that meets `atol`, which bounds ‖r‖ / ‖m x‖, counts as meeting rtol.
    [[nodiscard]] double relative(const PairNorms& norms, double rtol, double atol) const;

    /// How far the rounding of the entries may move the values of these m-normal pairs, if that is over a thousandth of
    /// the largest; or else 0.
    [[nodiscard]] static double blur(std::span<const PairNorms> pairs);
    /// Whether they are blurred by rows far stiffer than the usual, such as ties by a penalty, and by more than `atol`.
    /// Zero modes are blurred too, but only by the rounding of usual rows.
    [[nodiscard]] bool are_hidden(std::span<const PairNorms> pairs, double atol) const {
        return blur(pairs) > std::max(atol, 1e-11 * typical_value_);
    }

    /// Some steps of Lanczos on D op D, for a Hermitian `op`. D has the square roots of the sizes, to the `power` 1 or
    /// -1.
    [[nodiscard]] RitzRange scaled_range(const Map<T>& op, const double* sizes, int power, int steps) const;
    /// Whether a few products show that `sign` times the matrix, which is a or m, has a negative eigenvalue.
    [[nodiscard]] bool shows_negative(Matrix<T>& matrix, double sign) const;

    /// The size of a row of a over that of m, as a geometric mean without the penalties. The spectrum of a mesh reaches
    /// about that far.
    [[nodiscard]] double typical_value() const { return typical_value_; }
    /// In device memory, for each of this rank's rows. Those of a are positive.
    [[nodiscard]] const double* a_sizes() const { return a_sizes_.data(); }
    [[nodiscard]] const double* m_sizes() const { return m_sizes_.data(); }

private:
    Matrix<T>& a_;
    Matrix<T>* m_;
    Workers workers_;
    Buffer<double> a_sizes_;
    Buffer<double> m_sizes_;
    double typical_value_ = 1;
    double largest_row_ = 0;
    mutable Buffer<double> sums_;
};

}  // namespace krylith
