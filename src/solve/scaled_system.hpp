#pragma once

#include <optional>

#include "linalg/equilibrated_matrix.hpp"
#include "linalg/null_space.hpp"
#include "solve/settings.hpp"
#include "solve/tolerance.hpp"

namespace krylith {

/// The residual of an iterate, recomputed with the matrix as it was given.
struct Residual {
    double norm = 0;    ///< in the scaled system, as the methods measure it
    double target = 0;  ///< at which they should stop, if the residual keeps its shape
    ResidualNorms relative{};
    bool passes = true;
    bool suffices = true;  ///< it passes, and is as low in the scaled system as the methods aim, or as it can be
    bool waived = false;   ///< see Tolerance
    double backward = 0;   ///< the equilibrated residual over the norm of x
    double growth = 0;     ///< the norm of x over that of the equilibrated b, which the condition number is not below

    [[nodiscard]] bool beats(const Residual& other) const {
        return passes != other.passes ? passes : norm < other.norm;
    }
    [[nodiscard]] double reached() const { return Tolerance::reached(relative, waived); }
};

/// A x = b for one right-hand side at a time, as the user wrote it and as the methods see it: without fixed rows or a
/// null space, and scaled so that the entries of both A and b are near 1. All is collective, and in device memory.
template <Scalar T>
class ScaledSystem {
public:
    /// What became of the part of b that no x can match.
    struct Inconsistency {
        double removed = 0;      ///< relative to b, if the user named the null space
        double unreachable = 0;  ///< the same if not, and if it is more than the tolerance
    };

    /// The first two must outlive the system. `jump` is as in Traits.
    ScaledSystem(const EquilibratedMatrix<T>& a, const Settings& settings, double jump);
    /// Before any vector is used. It does nothing the second time.
    void allocate();

    [[nodiscard]] const EquilibratedMatrix<T>& matrix() const { return a_; }
    [[nodiscard]] const Settings& settings() const { return settings_; }

    /// It is taken out of x if A annihilates it, and out of b if Aᴴ does. Unless the user `named` it, the methods are
    /// only spared that part of b, and the final residual includes it.
    void set_null_space(NullSpace<T> space, NullSides sides, bool named);
    [[nodiscard]] bool has_null_space() const { return null_space_.has_value(); }
    /// Null unless it is taken out of x.
    [[nodiscard]] const NullSpace<T>* null_space_of_x() const { return null_sides_.right ? &*null_space_ : nullptr; }

    /// In the user's units: b and the guess before `begin`, and the solution after `end`.
    [[nodiscard]] T* given_b() const { return (a_.is_scaled() ? given_b_ : b_).data(); }
    [[nodiscard]] T* given_x() const { return (a_.is_scaled() ? given_x_ : x_).data(); }
    /// Between the two.
    [[nodiscard]] T* b() const { return b_.data(); }
    [[nodiscard]] T* x() const { return x_.data(); }
    /// Any call may overwrite it. After `verify`, it holds the residual as given.
    [[nodiscard]] T* scratch() const { return r_.data(); }
    /// Room for two more iterates: the best whose residual was recomputed, and the best since by a method's account.
    [[nodiscard]] T* verified() const { return verified_.data(); }
    [[nodiscard]] T* best() const { return best_.data(); }
    void copy(T* to, const T* from) const { device_.copy(to, from, rows_ * sizeof(T)); }

    /// Gives the residual of the guess, which becomes zero if that is the better one, unless it `must_be_kept`.
    Residual begin(bool must_be_kept = false);
    /// After that, and until a method starts: whether x is other than zero, and the word that it has been made so.
    [[nodiscard]] bool has_guess() const { return !aligned_; }
    void take_as_guess() { aligned_ = false; }
    /// The norm of the scaled b, or 1 if that is zero.
    [[nodiscard]] double b_norm() const { return scaled_b_norm_; }
    /// The power of two that takes x back to the user's units, apart from the scaling of the columns.
    [[nodiscard]] int x_exponent() const { return x_exponent_ + scaled_exponent_; }

    /// Whether a coefficient jumps so far that a residual which only passes may hide a wrong x.
    [[nodiscard]] bool has_jump() const;
    /// The relative error that the jump may leave at this residual, or 0 if the residual is as low as the jump asks.
    [[nodiscard]] double error_across_jump(const Residual& residual) const;

    /// Of the x that the user would get. It may take x out of the null space.
    Residual verify() { return measure(true); }
    /// The same without touching x, for a method that is under way.
    Residual probe() { return measure(false); }
    /// Before a method starts from x: makes the residual of the scaled system that of the given one, from which
    /// penalties and rounding part it.
    void align();

    /// What the rounding of x causes by itself. Overwrites `best`.
    Residual rounding_level();
    /// For an x that has stopped improving: waives the plain test if x is as near to it as rounding allows. Likewise.
    Residual settle(Residual residual);
    [[nodiscard]] const Tolerance& tolerance() const { return tolerance_; }
    /// The residual of x in the scaled system, until the next call.
    const T* scaled_residual();
    /// The norm of that of any b and x.
    double residual_norm(const T* b, const T* x);

    /// An iterate in the user's units, until the next call. Nothing unless it is finite.
    std::optional<const T*> in_user_units(const T* iterate);
    /// The same for one of another right-hand side, which is `factor` 2^exponent times too small. Its fixed rows are 0.
    std::optional<const T*> in_user_units(const T* iterate, int exponent, double factor);

    /// Leaves the solution in given_x, and judges it by the whole of b.
    Inconsistency end(Residual& residual);

private:
    void remove_null_space();
    void scale_right_hand_side();
    bool is_better_than_zero(const Residual& of_guess, const Residual& of_zero);
    /// x of the given system, in the units of the given b, which is scaled by a power of two.
    void unscale(const T* scaled, T* given);
    Residual measure(bool may_alter_x);
    /// The norms of what `scratch` holds and, if asked for, that of given_x.
    [[nodiscard]] Residual norms_of_scratch(double* x_norm = nullptr) const;
    /// `floor` is what rounding leaves of its norm, if that is known.
    void judge(Residual& residual, double floor = 0) const;
    [[nodiscard]] Residual rounding_of(const T* given, T* spare);

    const EquilibratedMatrix<T>& a_;
    const Equilibration<T>& equilibration_;
    const Context& context_;
    Device& device_;
    const Settings& settings_;
    Index rows_;
    double jump_;
    std::optional<NullSpace<T>> null_space_;
    NullSides null_sides_;
    bool null_space_named_ = false;
    Buffer<T> b_;
    Buffer<T> x_;
    Buffer<T> r_;
    Buffer<T> verified_;
    Buffer<T> best_;
    Buffer<T> given_b_;  ///< these two are empty unless the matrix is scaled
    Buffer<T> given_x_;
    Cell<double> unwanted_;
    bool allocated_ = false;

    // Of the right-hand side under way, which is scaled by a power of two so that its largest entry is near 1.
    int x_exponent_ = 0;
    int scaled_exponent_ = 0;  ///< likewise, of the scaled b
    double given_b_norm_ = 1;
    double weighted_b_norm_ = 1;
    double scaled_b_norm_ = 1;
    Tolerance tolerance_;  ///< below the user's if the methods see only part of b
    Tolerance whole_tolerance_;
    double removed_ = 0;                ///< the norm of what a null space took from b, relative to b
    std::optional<Buffer<T>> whole_b_;  ///< if x is to be judged by that part too
    bool aligned_ = false;
};

}  // namespace krylith
