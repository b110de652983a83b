#include "eigen/filter_polynomial.hpp"

#include <algorithm>
#include <numbers>

namespace krylith {
namespace {

/// The points spread evenly over a boundary, and the most that are chosen for lying next to discarded roots.
constexpr int samples = 128;

void remove_nearest(std::vector<ComplexDouble>& values, ComplexDouble to) {
    const auto nearest = std::ranges::min_element(values, {}, [&](ComplexDouble z) { return squared(z - to); });
    if (nearest != values.end()) values.erase(nearest);
}

bool ranks_by_magnitude(Which which) { return which == Which::largest_magnitude || which == Which::smallest_magnitude; }
bool ranks_by_real_part(Which which) { return which == Which::largest_real || which == Which::smallest_real; }

/// The magnitude, real part or imaginary part on the region's boundary.
double level_of(const WantedRegion& region) {
    const bool largest = region.which == Which::largest_magnitude || region.which == Which::largest_real ||
                         region.which == Which::largest_imaginary;
    return largest ? region.merit : -region.merit;
}

bool is_empty(const WantedRegion& region) {
    return region.merit >= 0 && (region.which == Which::smallest_magnitude ||
                                 (region.which == Which::smallest_imaginary && region.real_matrix));
}

}  // namespace

void FilterPolynomial::set_ritz_values(std::vector<ComplexDouble> values) {
    roots_ = present_ = std::move(values);
    roots_.insert(roots_.end(), discarded_.begin(), discarded_.end());
    for (const ComplexDouble value : locked_) remove_nearest(roots_, value);
}

void FilterPolynomial::truncate(int kept) {
    discarded_.insert(discarded_.end(), present_.begin() + kept, present_.end());
    present_.resize(kept);
}

double FilterPolynomial::log_growth(ComplexDouble z) const {
    if (closed()) return HUGE_VAL;
    double sum = -log_divisor_;
    for (const ComplexDouble root : roots_) sum += std::log(magnitude(z - root));
    return sum;
}

// A polynomial without roots in a region is smallest on its boundary.
bool FilterPolynomial::grows_over(const WantedRegion& region, std::span<const ComplexDouble> known,
                                  double needed) const {
    if (closed() || is_empty(region)) return true;
    const auto inside = [&](ComplexDouble z) {
        return merit(region.which, shifted_further(z, region.offset), region.real_matrix) > region.merit;
    };
    if (std::ranges::count_if(roots_, inside) + std::ranges::count_if(locked_, inside) >
        std::ranges::count_if(known, inside)) {
        return false;
    }
    return std::ranges::all_of(points_on_boundary(region), [&](ComplexDouble z) {
        return log_growth(shifted_further(z, -region.offset)) >= needed;
    });
}

/// A dip of |p| is narrow only next to a root. The p of a real matrix is the same on both sides of the real axis.
std::vector<ComplexDouble> FilterPolynomial::points_on_boundary(const WantedRegion& region) const {
    const double level = level_of(region);
    const bool circle = ranks_by_magnitude(region.which);
    const bool upright = ranks_by_real_part(region.which);
    if (region.hermitian) return circle ? std::vector<ComplexDouble>{level, -level} : std::vector<ComplexDouble>{level};

    std::vector<double> places;  // angles on a circle, and distances along a line
    const std::size_t stride = 1 + discarded_.size() / samples;
    for (std::size_t j = 0; j < roots_.size(); j += j < present_.size() ? 1 : stride) {
        const ComplexDouble root = shifted_further(roots_[j], region.offset);
        places.push_back(circle ? std::atan2(root.im, root.re) : upright ? root.im : root.re);
    }
    const double first = circle ? -std::numbers::pi : std::ranges::min(places);
    const double last = circle ? std::numbers::pi : std::ranges::max(places);
    for (int j = 0; j < samples; ++j) places.push_back(std::lerp(first, last, static_cast<double>(j) / samples));

    std::vector<ComplexDouble> points;
    points.reserve(places.size());
    for (const double place : places) {
        points.push_back(circle    ? ComplexDouble{level * std::cos(place), level * std::sin(place)}
                         : upright ? ComplexDouble{level, place}
                                   : ComplexDouble{place, level});
    }
    return points;
}

}  // namespace krylith
