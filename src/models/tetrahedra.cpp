#include "models/tetrahedra.hpp"

#include <algorithm>
#include <cmath>

namespace krylith::models {
namespace {

Vector3 combination(double s, const Vector3& a, double t, const Vector3& b) {
    return {s * a[0] + t * b[0], s * a[1] + t * b[1], s * a[2] + t * b[2]};
}

/// The one whose corners lie on a walk from the origin along these axes in turn.
class Tetrahedron {
public:
    Tetrahedron(const std::array<int, 3>& axes, double width) {
        for (int k = 0; k < 3; ++k) {
            corners_[k + 1] = corners_[k];
            corners_[k + 1][axes[k]] = 1;
            slopes_[k][axes[k]] = -1 / width;
            slopes_[k + 1][axes[k]] = 1 / width;
        }
    }

    /// At the point with these barycentric coordinates.
    [[nodiscard]] std::vector<Shape> shapes(Element element, const std::array<double, 4>& at) const {
        std::vector<Shape> all;
        const auto add_node = [&](Place place, double value, const Vector3& slope) {
            for (int component = 0; component < 3; ++component) {
                Shape& shape = all.emplace_back(Shape{{place, component}});
                shape.value[component] = value;
                shape.derivative[component] = slope;
            }
        };
        const bool quadratic = element == Element::quadratic || element == Element::taylor_hood;
        for (int a = 0; a < 4; ++a) {
            if (element == Element::linear) add_node(middle(a, a), at[a], slopes_[a]);
            if (element == Element::taylor_hood) all.push_back({{middle(a, a), pressure_component}, {}, {}, at[a]});
            if (quadratic)
                add_node(middle(a, a), at[a] * (2 * at[a] - 1), combination(4 * at[a] - 1, slopes_[a], 0, {}));
            for (int b = a + 1; b < 4; ++b) {
                if (element == Element::edge) all.push_back(along_edge(a, b, at));
                if (quadratic)
                    add_node(middle(a, b), 4 * at[a] * at[b],
                             combination(4 * at[a], slopes_[b], 4 * at[b], slopes_[a]));
            }
        }
        return all;
    }

private:
    [[nodiscard]] Place middle(int a, int b) const {
        return {corners_[a][0] + corners_[b][0], corners_[a][1] + corners_[b][1], corners_[a][2] + corners_[b][2]};
    }

    /// λa ∇λb - λb ∇λa
    [[nodiscard]] Shape along_edge(int a, int b, const std::array<double, 4>& at) const {
        Shape shape{{middle(a, b), 0}, combination(at[a], slopes_[b], -at[b], slopes_[a])};
        for (int i = 0; i < 3; ++i)
            shape.derivative[i] = combination(slopes_[b][i], slopes_[a], -slopes_[a][i], slopes_[b]);
        return shape;
    }

    std::array<std::array<Index, 3>, 4> corners_{};  ///< in whole cells
    std::array<Vector3, 4> slopes_{};                ///< of the barycentric coordinates
};

}  // namespace

std::array<Index, 8> unknowns_by_parity(Element element) {
    std::array<Index, 8> unknowns{};
    unknowns.fill(element == Element::linear ? 0 : element == Element::edge ? 1 : 3);
    unknowns[0] = element == Element::edge ? 0 : element == Element::taylor_hood ? 4 : 3;
    return unknowns;
}

std::vector<std::vector<Shape>> sample_shapes(Element element, double width) {
    const double far = (5 - std::sqrt(5.0)) / 20;
    std::vector<std::vector<Shape>> points;
    std::array<int, 3> axes{0, 1, 2};
    do {
        const Tetrahedron tetrahedron(axes, width);
        for (int corner = 0; corner < 4; ++corner) {
            std::array<double, 4> at{far, far, far, far};
            at[corner] = 1 - 3 * far;
            points.push_back(tetrahedron.shapes(element, at));
        }
    } while (std::next_permutation(axes.begin(), axes.end()));
    return points;
}

}  // namespace krylith::models
