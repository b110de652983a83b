#include "models/grid_problems.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>
#include <vector>

#include "core/errors.hpp"
#include "models/shuffle.hpp"

namespace krylith {
namespace {

enum class Kind { poisson, diffusion, convection, shuffled };

/// A cell, or a step between cells.
struct Point {
    Index x;
    Index y;
    Index z;

    [[nodiscard]] Index length() const { return std::abs(x) + std::abs(y) + std::abs(z); }
    friend Point operator+(Point a, Point b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
};

Kind kind_named(const std::string& name) {
    if (name == "poisson") return Kind::poisson;
    if (name == "diffusion") return Kind::diffusion;
    if (name == "convection") return Kind::convection;
    if (name == "shuffled") return Kind::shuffled;
    refuse(
        "there is no model problem '{}'; choose poisson, diffusion, convection or shuffled, or for generate also "
        "solid, quadratic-solid, stokes or maxwell",
        name);
}

/// sin(frequency t + phase) at the points t = i / n of a line, for i from -n to 2 n.
/// A table, because a sine for every entry would take longer than solving the system.
class Wave {
public:
    Wave(Index n, double frequency, double phase) : n_(n), values_(3 * n + 1) {
        for (Index i = -n; i <= 2 * n; ++i) {
            values_[i + n] = std::sin(frequency * static_cast<double>(i) / static_cast<double>(n) + phase);
        }
    }
    double operator()(Index i) const { return values_[i + n_]; }

private:
    Index n_;
    std::vector<double> values_;
};

class GridProblem {
public:
    GridProblem(Kind kind, Index n)
        : kind_(kind), n_(n), shuffle_(n * n * n), layers_{Wave(n, 6, 0.3), Wave(n, 4.5, 1.4), Wave(n, 8, 0.7)} {
        for (int k = 0; k < 27; ++k) {
            const Point step{k % 3 - 1, k / 3 % 3 - 1, k / 9 - 1};
            if (kind == Kind::shuffled || step.length() <= 1) stencil_.push_back(step);
        }
    }

    [[nodiscard]] Index row_length(Index row) const {
        const Point cell = cell_of(row);
        return std::count_if(stencil_.begin(), stencil_.end(), [&](Point step) { return inside(cell + step); });
    }

    /// A neighbour's weight is taken from its column and added to the diagonal; a wall's only adds to the diagonal.
    void write_row(Index row, Index* columns, double* values) const {
        const Point cell = cell_of(row);
        const double own = conductivity(cell);
        std::array<std::pair<Index, double>, 27> entries;
        std::size_t count = 0;
        std::size_t centre = 0;
        double diagonal = 0;
        for (const Point step : stencil_) {
            if (step.length() == 0) {
                centre = count++;
                continue;
            }
            const Point neighbour = cell + step;
            const double other = inside(neighbour) ? conductivity(neighbour) : own;
            const double weight =
                2 * (own * other) / (own + other) / static_cast<double>(step.length()) + inflow(cell, step);
            diagonal += weight;
            if (inside(neighbour)) entries[count++] = {row_of(neighbour), -weight};
        }
        entries[centre] = {row, diagonal};
        if (kind_ == Kind::shuffled) std::sort(entries.begin(), entries.begin() + count);
        for (std::size_t k = 0; k < count; ++k) std::tie(columns[k], values[k]) = entries[k];
    }

private:
    [[nodiscard]] bool inside(Point cell) const {
        return std::min({cell.x, cell.y, cell.z}) >= 0 && std::max({cell.x, cell.y, cell.z}) < n_;
    }
    [[nodiscard]] Index number(Point cell) const { return cell.x + n_ * (cell.y + n_ * cell.z); }
    [[nodiscard]] Index row_of(Point cell) const {
        return kind_ == Kind::shuffled ? shuffle_.forward(number(cell)) : number(cell);
    }
    [[nodiscard]] Point cell_of(Index row) const {
        const Index k = kind_ == Kind::shuffled ? shuffle_.backward(row) : row;
        return {k % n_, k / n_ % n_, k / n_ / n_};
    }

    /// Oblique layers with a grain on top, between 10⁻² and 10².
    [[nodiscard]] double conductivity(Point cell) const {
        if (kind_ == Kind::poisson || kind_ == Kind::convection) return 1;
        const double layered = layers_[0](cell.x + cell.y) * layers_[1](cell.y - cell.z) * layers_[2](cell.z);
        return std::exp(std::numbers::ln10 * (1.7 * layered + 0.3 * noise(1, number(cell))));
    }

    /// The speed, in cell Péclet numbers, at which the flow comes in from the neighbour at `step`.
    /// It turns about the z axis, faster towards the top, and rises most in the middle.
    [[nodiscard]] double inflow(Point cell, Point step) const {
        if (kind_ != Kind::convection) return 0;
        const auto centred = [&](Index i) { return (2 * static_cast<double>(i) + 1) / static_cast<double>(n_) - 1; };
        const double x = centred(cell.x);
        const double y = centred(cell.y);
        const double turn = 1.5 + 0.5 * centred(cell.z);
        const double outwards = static_cast<double>(step.x) * -turn * y + static_cast<double>(step.y) * turn * x +
                                static_cast<double>(step.z) * (0.75 - x * x - 0.5 * y * y);
        return std::max(-outwards, 0.0);
    }

    Kind kind_;
    Index n_;
    Shuffle shuffle_;
    std::array<Wave, 3> layers_;
    std::vector<Point> stencil_;
};

}  // namespace

void check_model_size(Index n) {
    if (n < 1 || n > largest_model_size)
        refuse("a model problem has 1 to {} cells a side, not {}", largest_model_size, n);
}

RowPartition model_partition(const Communicator& ranks, Index n, Index rows) {
    RowPartition partition = RowPartition::even(rows, ranks.size());
    if (constexpr Index most = std::numeric_limits<LocalIndex>::max(); partition.count(0) > most) {
        refuse("{} cells a side make {} rows, but a rank holds at most {}; use at least {} ranks", n, rows, most,
               ceil_divide(rows, most));
    }
    return partition;
}

CsrBlock<double> model_matrix(const Communicator& ranks, const std::string& kind, Index n) {
    check_model_size(n);
    const GridProblem problem(kind_named(kind), n);
    const RowPartition partition = model_partition(ranks, n, n * n * n);
    const Index rows = partition.count(ranks.rank());
    CsrBlock<double> block;
    block.global_rows = block.global_columns = partition.global_rows();
    block.first_row = partition.first(ranks.rank());
    ranks.agree([&] {
        [[maybe_unused]] const bool large = rows > 10'000;
        block.offsets.resize(rows + 1);
#pragma omp parallel for schedule(static) if (large)
        for (Index row = 0; row < rows; ++row) block.offsets[row + 1] = problem.row_length(block.first_row + row);
        std::partial_sum(block.offsets.begin(), block.offsets.end(), block.offsets.begin());
        block.columns.resize(block.entries());
        block.values.resize(block.entries());
#pragma omp parallel for schedule(static) if (large)
        for (Index row = 0; row < rows; ++row) {
            const Index start = block.offsets[row];
            problem.write_row(block.first_row + row, &block.columns[start], &block.values[start]);
        }
    });
    return block;
}

}  // namespace krylith
