#include "strategy/inertia_proof.hpp"

namespace krylith {

template <Scalar T>
InertiaProof<T>::InertiaProof(SpectralTransform<T>& transform, Which which, const Resolution& resolution)
    : transform_(transform), which_(which), target_(resolution.target.value_or(0).re), resolution_(resolution) {
    counts_.emplace(real(*transform.pole()), transform.inverse()->negative_eigenvalues());
}

template <Scalar T>
double InertiaProof<T>::margin(ComplexDouble value) const {
    return 2 * resolution_.margin(value) + 100 * resolution_.rounding();
}

template <Scalar T>
double InertiaProof<T>::reach(std::span<const ComplexDouble> found) const {
    double end = std::fabs(found.back().re - target_);
    for (auto value = found.rbegin(); value != found.rend(); ++value) {
        const double distance = std::fabs(value->re - target_);
        if (distance > end - margin(*value)) end = std::min(end, distance - margin(*value));
    }
    return end;
}

template <Scalar T>
int InertiaProof<T>::most_copies(std::span<const ComplexDouble> found) const {
    const double end = reach(found);
    std::ptrdiff_t most = 0;
    for (const ComplexDouble value : found) {
        const double distance = std::fabs(value.re - target_);
        const auto is_copy = [&](ComplexDouble other) { return magnitude(other - value) < margin(value); };
        if (distance < end) most = std::max(most, std::ranges::count_if(found, is_copy));
    }
    return static_cast<int>(most);
}

template <Scalar T>
std::optional<Index> InertiaProof<T>::missed(std::span<const ComplexDouble> found) {
    const double side = side_of(which_);
    if (side * (found.back().re - target_) < 0)
        return {};  // the values have gone on from the other end of the spectrum
    const double end = reach(found);
    if (end <= 0) return 0;
    const double low = side > 0 ? target_ : target_ - end;
    const double high = side < 0 ? target_ : target_ + end;
    const Index inside =
        std::ranges::count_if(found, [&](ComplexDouble value) { return value.re > low && value.re < high; });
    const std::optional<Index> below_high = below(high);
    if (below_high == inside) return 0;
    const std::optional<Index> below_low = below_high ? below(low) : std::nullopt;
    if (!below_low || *below_high - *below_low < inside) return {};
    return *below_high - *below_low - inside;
}

template <Scalar T>
std::optional<Index> InertiaProof<T>::below(double end) {
    for (const auto& [shift, count] : counts_) {
        if (shift == end || (shift > end && count == 0)) return count;
    }
    return counts_[end] = transform_.place_pole(end) ? transform_.inverse()->negative_eigenvalues() : std::nullopt;
}

#define INSTANTIATE(T) template class InertiaProof<T>;
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
