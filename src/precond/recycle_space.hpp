#pragma once

#include <optional>
#include <vector>

#include "krylov/method_type.hpp"
#include "linalg/matrix.hpp"

namespace krylith {

/// A few directions in which a method converges slowly, and which a restart or a later solve would have to find again.
/// They are the steps between iterates from all along a solve, or the modes that were drawn from such steps. All is
/// collective.
template <Scalar T>
class RecycleSpace {
public:
    static constexpr int most = 17;

    explicit RecycleSpace(Matrix<T>& a) : a_(&a) {}

    [[nodiscard]] const std::vector<Index>& iterations() const { return iterations_; }
    [[nodiscard]] const T* iterate(int index) const { return iterates_[index].data(); }

    /// Copies x. Once it has the most, or memory runs short, it gives up the one whose neighbours are closest.
    void add(Index iteration, const T* x);
    void forget_iterates();

    [[nodiscard]] Block<T> modes() const { return modes_.block(); }
    void keep(Vectors<T> modes) { modes_ = std::move(modes); }
    /// Gives the modes and the steps, and is left empty.
    [[nodiscard]] Vectors<T> take_directions();
    /// For other values on the same rows. `convert` takes a vector to their units.
    void turn_to(Matrix<T>& a, const std::function<void(T*)>& convert);

    /// Adds a coarse correction over the modes or, without any, over the steps to `inverse`, which must outlive the
    /// result, and keeps the symmetry that a method `needs`. Null if there is no step or no room, or if the form does
    /// not suit the matrix.
    template <Scalar S>
    [[nodiscard]] std::unique_ptr<Operator<S>> deflate(Operator<S>& inverse, MethodType::Needs needs) const;

private:
    /// M⁻¹ + Σ d dᴴ / dᴴA d, since the directions d are nearly conjugate. Null if A shows itself indefinite.
    template <Scalar S>
    [[nodiscard]] std::unique_ptr<Operator<S>> deflate_definite(Operator<S>& inverse) const;
    /// M⁻¹ + Σ d dᵀ / dᵀA d: the same for A = Aᵀ, and null if its real part shows itself indefinite.
    template <Scalar S>
    [[nodiscard]] std::unique_ptr<Operator<S>> deflate_symmetric(Operator<S>& inverse) const;
    /// M⁻¹ (I - C Cᴴ) + W Cᴴ, where W spans the directions and C = A W is orthonormal. It has the spectrum of GCRO.
    template <Scalar S>
    [[nodiscard]] std::unique_ptr<Operator<S>> deflate_general(Operator<S>& inverse) const;

    /// The real part of dᴴA d for each direction d.
    struct Energies {
        double sign = 0;
        std::vector<double> sizes;
    };

    /// Nothing unless all have the sign of `inverse`.
    template <Scalar S>
    [[nodiscard]] std::optional<Energies> energies(Operator<S>& inverse) const;
    [[nodiscard]] bool has_room_for(Index vectors) const;
    [[nodiscard]] int steps() const { return std::max(0, static_cast<int>(iterates_.size()) - 1); }
    void copy_step(int index, T* to) const;
    /// Those that deflate.
    [[nodiscard]] int directions() const { return modes().columns > 0 ? modes().columns : steps(); }
    void copy_direction(int index, T* to) const;

    Matrix<T>* a_;
    std::vector<Index> iterations_;
    std::vector<Buffer<T>> iterates_;
    Vectors<T> modes_;
};

}  // namespace krylith
