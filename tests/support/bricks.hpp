#pragma once

// Elastic boxes of equal bricks, in 2 or 3 dimensions, whole on every rank.

#include <functional>
#include <map>
#include <numeric>

#include "support/systems.hpp"

namespace krylith::test {

/// A free body, numbered node by node. Entries that cancel are left out.
struct Bricks {
    using Place = std::array<double, 3>;

    /// `cells` has a count for each dimension, and `stiffness` gets the middle of a cell, whose edges are 1.
    Bricks(const std::vector<int>& cells, int degree, const std::function<double(Place)>& stiffness = {})
        : size(static_cast<int>(cells.size())) {
        std::array<int, 3> along{1, 1, 1};
        for (int axis = 0; axis < size; ++axis) along.at(axis) = degree * cells[axis] + 1;
        const auto position = [&](int node) {
            return std::array{node % along[0], node / along[0] % along[1], node / along[0] / along[1]};
        };
        const int nodes = along[0] * along[1] * along[2];
        const std::vector<std::array<int, 3>> corners = nodes_of_a_cell(degree);
        const std::vector<double> element = element_matrix(degree, corners);
        const auto unknowns = static_cast<int>(corners.size()) * size;
        std::vector<std::map<Index, double>> sums(Index{nodes} * size);
        for (int node = 0; node < nodes; ++node) {
            const std::array<int, 3> at = position(node);
            Place middle{};
            bool starts_cell = true;
            for (int axis = 0; axis < size; ++axis) {
                places.push_back(1.0 * at.at(axis) / degree);
                middle.at(axis) = places.back() + 0.5;
                starts_cell = starts_cell && at.at(axis) % degree == 0 && at.at(axis) + 1 < along.at(axis);
            }
            const auto row_of = [&](int unknown) {
                const std::array<int, 3>& step = corners[unknown / size];
                return Index{node + step[0] + along[0] * (step[1] + along[1] * step[2])} * size + unknown % size;
            };
            const double factor = stiffness ? stiffness(middle) : 1;
            for (int k = 0; k < unknowns * unknowns && starts_cell; ++k)
                sums[row_of(k / unknowns)][row_of(k % unknowns)] += factor * element[k];
        }
        for (auto& row : sums) {
            const double diagonal = row.at(a.size());
            std::erase_if(row, [&](const auto& entry) { return std::abs(entry.second) < 1e-13 * diagonal; });
            a.rows.emplace_back(row.begin(), row.end());
        }
    }

    [[nodiscard]] double place(Index row, int axis) const { return places[row / size * size + axis]; }

    /// The rows that are not at x = 0.
    [[nodiscard]] std::vector<Index> off_the_wall() const {
        return rows_where([&](Index row) { return place(row, 0) > 0; });
    }
    /// Those that are left if each low face rolls on a wall.
    [[nodiscard]] std::vector<Index> off_the_rollers() const {
        return rows_where([&](Index row) { return place(row, static_cast<int>(row % size)) > 0; });
    }
    [[nodiscard]] std::vector<Index> rows_where(const std::function<bool(Index)>& holds) const {
        std::vector<Index> rows(a.size());
        std::iota(rows.begin(), rows.end(), 0);
        std::erase_if(rows, std::not_fn(holds));
        return rows;
    }
    [[nodiscard]] std::vector<Index> by_components(std::vector<Index> rows) const {
        std::ranges::stable_sort(rows, {}, [&](Index row) { return row % size; });
        return rows;
    }

    /// These rows and columns, in this order.
    [[nodiscard]] TestMatrix<double> part(const std::vector<Index>& rows) const {
        std::vector<Index> numbers(a.size(), -1);
        for (Index k = 0; k < std::ssize(rows); ++k) numbers[rows[k]] = k;
        TestMatrix<double> made;
        for (const Index row : rows) {
            made.rows.emplace_back();
            for (const auto& [column, value] : a.rows[row]) {
                if (numbers[column] >= 0) made.rows.back().emplace_back(numbers[column], value);
            }
        }
        return made;
    }

    /// With rows of the identity for all but the `free` ones, and such columns too unless it `keeps_columns`.
    [[nodiscard]] TestMatrix<double> fixed_but(const std::vector<Index>& free, bool keeps_columns = false) const {
        TestMatrix<double> made = a;
        const auto is_free = [&](Index row) { return std::ranges::binary_search(free, row); };
        for (Index row = 0; row < a.size(); ++row) {
            std::erase_if(made.rows[row], [&](const auto& entry) { return !keeps_columns && !is_free(entry.first); });
            if (!is_free(row)) made.rows[row] = {{row, 1.0}};
        }
        return made;
    }

    int size;
    std::vector<double> places;  ///< of each node in turn
    TestMatrix<double> a;

private:
    [[nodiscard]] std::vector<std::array<int, 3>> nodes_of_a_cell(int degree) const {
        std::vector<std::array<int, 3>> corners;
        const int n = degree + 1;
        for (int k = 0; k < n * n * (size == 3 ? n : 1); ++k) corners.push_back({k % n, k / n % n, k / n / n});
        return corners;
    }

    /// The integral of φ_i φ_j over [0, 1], where either may be differentiated, by Gauss's rule.
    static double line_integral(int degree, int i, bool i_slopes, int j, bool j_slopes) {
        const auto shape = [&](int k, bool slopes, double t) {
            const std::array linear = slopes ? std::array{-1.0, 1.0, 0.0} : std::array{1 - t, t, 0.0};
            const std::array quadratic = slopes ? std::array{4 * t - 3, 4 - 8 * t, 4 * t - 1}
                                                : std::array{(1 - t) * (1 - 2 * t), 4 * t * (1 - t), t * (2 * t - 1)};
            return (degree == 1 ? linear : quadratic).at(k);
        };
        double sum = 0;
        for (const int side : {-1, 0, 1}) {
            const double t = 0.5 + side * std::sqrt(0.15);
            sum += (side == 0 ? 8 : 5) * shape(i, i_slopes, t) * shape(j, j_slopes, t) / 18;
        }
        return sum;
    }

    /// Poisson's ratio is 0.3.
    [[nodiscard]] std::vector<double> element_matrix(int degree, const std::vector<std::array<int, 3>>& corners) const {
        std::vector<double> entries;
        const auto unknowns = static_cast<int>(corners.size()) * size;
        for (int k = 0; k < unknowns * unknowns; ++k) {
            const auto slopes = [&](int first, int second) {
                double product = 1;
                for (int axis = 0; axis < size; ++axis) {
                    product *= line_integral(degree, corners[k / unknowns / size].at(axis), axis == first,
                                             corners[k % unknowns / size].at(axis), axis == second);
                }
                return product;
            };
            const int r = k / unknowns % size;
            const int c = k % size;
            entries.push_back(1.5 * slopes(r, c) + slopes(c, r));
            for (int axis = 0; axis < size && r == c; ++axis) entries.back() += slopes(axis, axis);
        }
        return entries;
    }
};

}  // namespace krylith::test
