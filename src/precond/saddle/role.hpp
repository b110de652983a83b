#pragma once

#include "device/kernel.hpp"

namespace krylith::saddle {

enum class Role : int {
    isolated,  ///< the row has nothing off its diagonal
    primal,
    constraint,
    border,  ///< one of a few long constraints, such as that on a mean value
    orphan   ///< only while the fields are sought: its diagonal is zero, and it touches no primal row
};

/// Each costs a vector, and an application of the preconditioner in the set-up.
inline constexpr int most_border_rows = 32;

/// A diagonal below this part of its row's largest entry is what rounding left of a zero.
inline constexpr double rounding = 1e-13;

/// Two entries are equal, or opposite, if they are so to this part of their size.
inline constexpr double exactly = 1e-7;

/// Of the free unknowns, with elements of equal order: one in three to five, and more where walls fix the others.
inline bool is_share_of_pressures(double share) { return share > 0.15 && share < 0.48; }

/// 1, -1 or 0. It is that of the real part, unless there is none.
template <class T>
KRYLITH_HD int sign_of(T value) {
    const double part = real(value) != 0 ? real(value) : imaginary(value);
    return part > 0 ? 1 : part < 0 ? -1 : 0;
}

template <class T>
KRYLITH_HD bool are_equal(T a, T b) {
    return magnitude(a - b) <= exactly * magnitude(a);
}

/// Whether a row's symmetric entries are those of a Laplacian, and the others have both signs, as a divergence has. In
/// a flow with convection that holds for stabilised pressures alone.
class LaplacianTest {
public:
    /// An entry over the row's diagonal, and that times the same for its mirror image.
    KRYLITH_HD void add(double entry, double product, bool symmetric) {
        const double size = std::sqrt(std::fabs(product));
        if (size < exactly) return;
        if (symmetric) sum_ += entry < 0 ? size : -size;
        ++(symmetric ? symmetric_ : entry < 0 ? negative_ : positive_);
    }
    [[nodiscard]] KRYLITH_HD bool passes() const {
        return sum_ > 0.5 && symmetric_ > 2 && negative_ > 1 && positive_ > 1;
    }

private:
    double sum_ = 0;
    int symmetric_ = 0;
    int negative_ = 0;
    int positive_ = 0;
};

}  // namespace krylith::saddle
