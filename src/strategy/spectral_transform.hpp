#pragma once

#include "strategy/pencil_inverse.hpp"

namespace krylith {

/// The pencil's eigenvalues for those of a SpectralTransform with that pole. They are finite, even for a zero.
template <Scalar T>
std::vector<ComplexDouble> eigenvalues_for(const std::optional<T>& pole, std::span<const ComplexDouble> values) {
    constexpr double least = 1e-100;
    std::vector<ComplexDouble> found(values.begin(), values.end());
    for (ComplexDouble& value : found) {
        if (pole)
            value = ComplexDouble{real(*pole), imaginary(*pole)} + 1.0 / (magnitude(value) < least ? least : value);
    }
    return found;
}

/// An operator S with the eigenvectors of a pencil: (a - σ m)⁻¹ m, whose eigenvalues are 1 / (λ - σ) for a pole σ, or
/// m⁻¹ a, whose eigenvalues are λ. Shifts and values are in the pencil's units. All is collective, and may throw what a
/// PencilInverse does.
template <Scalar T>
class SpectralTransform final : public Operator<T> {
public:
    /// All three must outlive it. It needs one of the next two calls.
    SpectralTransform(const Pencil<T>& pencil, const Settings& settings, const EigenRequest<T>& request);

    /// False if that is seen to be an eigenvalue. Factors keep their analysis.
    bool place_pole(T pole);
    /// Refuses an m that is singular, unless only in rows that are uncoupled.
    void invert_mass();

    [[nodiscard]] const std::optional<T>& pole() const { return pole_; }
    /// Null until a set-up has ended.
    [[nodiscard]] PencilInverse<T>* inverse() const { return inverse_.get(); }
    [[nodiscard]] double seconds_of_set_ups() const { return seconds_; }

    /// A lower bound on ‖S‖ from two applications, which is close if one eigenvalue dwarfs the others.
    [[nodiscard]] double growth();

    /// Under which S is Hermitian if the pencil is. If not, it takes out the units of the unknowns. Null for the usual.
    [[nodiscard]] Operator<T>* inner_product(bool hermitian);
    /// Clears the rows without mass, which m⁻¹ a does not see.
    void clear_massless(Block<T> x);

    [[nodiscard]] bool capturable() const override { return false; }
    void apply(const T* x, T* y) override;
    void apply_to_each(Block<T> x, Block<T> y, double* forms) override;
    [[nodiscard]] std::unique_ptr<Operator<T>> adjoint() const override;

private:
    void invert(typename Pencil<T>::Shifted matrices, double of_a, double of_m, bool likely_definite);
    void weigh(const T* x, T* y, bool weighs, double of_a) const;

    const Pencil<T>& pencil_;
    const Settings& settings_;
    const EigenRequest<T>& request_;
    std::optional<T> pole_;
    std::unique_ptr<PencilInverse<T>> inverse_;
    std::unique_ptr<Operator<T>> weights_;
    double seconds_ = 0;
};

}  // namespace krylith
