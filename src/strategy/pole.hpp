#pragma once

#include <array>

#include "core/errors.hpp"
#include "strategy/resolution.hpp"
#include "strategy/spectral_transform.hpp"

namespace krylith {

/// Thrown on every rank.
struct NoRegularPole {};

/// Decides where the shifted inverse has its pole. That starts at the target, the user's shift in the pencil's units.
/// It moves if the target is an eigenvalue, or so near to one or so far from all that values are lost in rounding. The
/// values are always ranked from the target. Whatever moves the pole is collective.
template <Scalar T>
class Pole {
public:
    using Values = std::span<const ComplexDouble>;

    /// `side` is 1 if the values must lie above the target, -1 if below, or 0.
    Pole(const Pencil<T>& pencil, SpectralTransform<T>& transform, ComplexDouble target, double side)
        : pencil_(pencil),
          transform_(transform),
          typical_(pencil.check().typical_value()),
          target_(target),
          side_(side) {
        if (!(magnitude(target_) < 1e100)) refuse("--shift is too large beside the entries of the matrix");
        if (!pencil.hermitian() || target_.im == 0) return;
        if (side != 0) refuse("the eigenvalues are real, so only a real --shift has them above or below it");
        target_.im = 0;
    }

    [[nodiscard]] ComplexDouble target() const { return target_; }
    [[nodiscard]] double side() const { return side_; }

    /// From the pole to the target.
    [[nodiscard]] ComplexDouble offset() const {
        const std::optional<T>& pole = transform_.pole();
        return pole ? target_ - as_complex(*pole) : 0;
    }

    /// From the target to the furthest value.
    [[nodiscard]] double reach(Values values) const {
        double furthest = 0;
        for (const ComplexDouble value : values) raise_to(furthest, magnitude(value - target_));
        return furthest;
    }

    /// So far from the target, or further if that is an eigenvalue.
    void place(ComplexDouble distance) {
        const double least = 1e-9 * (typical_ + magnitude(target_));
        for (int tries = 1; !transform_.place_pole(from_parts<T>(target_.re + distance.re, target_.im + distance.im));
             ++tries) {
            if (tries == 4 && pencil_.rows_with_mass() < transform_.range().global)
                refuse(
                    "A - s M is singular for every s, so every number is an eigenvalue; remove the unknowns that "
                    "neither matrix acts on");
            if (tries == 4) throw NoRegularPole();
            distance = distance == 0.0 ? ComplexDouble(-least) : 97.0 * distance;
        }
    }

    /// An eigenvalue at the target would count as above or below it by the sign of its rounding error. Tells whether
    /// there is one.
    bool leave_out_the_target() {
        const double unit = typical_ + magnitude(target_);
        if (offset() == 0.0 && transform_.growth() < 1e13 / unit) return false;
        target_.re += side_ * 1e-13 * unit;
        place(side_ * 1e-10 * unit);
        return true;
    }

    /// A small part of the way to the last value, and as far from all as that allows.
    void move_clear_of(Values values) {
        const double step = std::max({0.05 * reach(values), 3 * magnitude(offset()), 1e-10 * typical_});
        const auto clearance = [&](double distance) {
            double least = HUGE_VAL;
            for (const ComplexDouble value : values) least = std::min(least, magnitude(value - target_ - distance));
            return least;
        };
        place(side_ != 0 ? side_ * step
                         : std::ranges::max(std::array{-step, step, -0.6 * step, 0.6 * step}, {}, clearance));
    }

    /// Whether this pole rounds away the last digits of the values that it gave.
    [[nodiscard]] bool is_far(T pole, Values values) const {
        return !values.empty() && magnitude(as_complex(pole) - values[0]) > 10 * (typical_ + magnitude(values[0]));
    }

    /// From a far pole towards the nearest value, as close as the rounding of that value allows. A target that is too
    /// far to tell the values apart follows, to a place from which they rank in the same order.
    void approach(T pole, Values values) {
        const ComplexDouble nearest{values[0].re, is_complex<T> && !pencil_.hermitian() ? values[0].im : 0};
        const double distance = magnitude(target_ - nearest);
        const ComplexDouble direction = (target_ - nearest) / distance;
        const double step = std::max(typical_, 1e-12 * magnitude(as_complex(pole) - nearest));
        double size = typical_;
        for (const ComplexDouble value : values) raise_to(size, magnitude(value) - step);
        // Real values rank alike from anywhere beyond them. Complex ones do to seven digits from 1e7 times their size.
        if (distance > 1e7 * size)
            target_ = nearest + direction * (pencil_.hermitian() ? step : std::max(step, 1e7 * size));
        place(nearest + direction * step - target_);
    }

    static ComplexDouble as_complex(T value) { return {real(value), imaginary(value)}; }

private:
    const Pencil<T>& pencil_;
    SpectralTransform<T>& transform_;
    double typical_;
    ComplexDouble target_;
    double side_;
};

}  // namespace krylith
