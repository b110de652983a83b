#pragma once

#include <map>

#include "strategy/resolution.hpp"
#include "strategy/spectral_transform.hpp"

namespace krylith {

/// Counts the eigenvalues of a Hermitian pencil that rank before the last of those found around a target. By
/// Sylvester's law, those in an interval are the difference of the negative pivots of a - σ m at its ends.
template <Scalar T>
class InertiaProof {
public:
    /// Collective. The transform has factors at its pole.
    InertiaProof(SpectralTransform<T>& transform, Which which, const Resolution& resolution);

    /// The most copies of one value in that interval.
    [[nodiscard]] int most_copies(std::span<const ComplexDouble> found) const;
    /// Collective. How many in it are not among those found; nothing if the factors leave that in doubt. It may leave
    /// the transform with another pole.
    std::optional<Index> missed(std::span<const ComplexDouble> found);

private:
    [[nodiscard]] double margin(ComplexDouble value) const;
    /// From the target to the ends: just short of the last value, and clear of all.
    [[nodiscard]] double reach(std::span<const ComplexDouble> found) const;
    std::optional<Index> below(double end);

    SpectralTransform<T>& transform_;
    Which which_;
    double target_;
    Resolution resolution_;
    std::map<double, std::optional<Index>> counts_;
};

}  // namespace krylith
