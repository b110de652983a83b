// The assignment problem with costs log(max |a_i·| / |a_ij|), solved by shortest augmenting paths. Its dual
// variables are the logarithms of the scalings (Olschowka and Neumaier, 1996; Duff and Koster, 2001).
#include "precond/direct/matching.hpp"

#include <algorithm>
#include <queue>
#include <span>
#include <utility>

namespace krylith {
namespace {

constexpr LocalIndex nobody = -1;

/// Keeps cost - u[row] - v[column] at or above zero, and at zero where row and column are matched.
class Assignment {
public:
    Assignment(std::span<const Index> offsets, std::span<const LocalIndex> columns, std::vector<double> costs)
        : u(offsets.size() - 1, HUGE_VAL),
          v(u),
          row_of(u.size(), nobody),
          column_of(row_of),
          offsets_(offsets),
          columns_(columns),
          costs_(std::move(costs)),
          distance_(u),
          reached_from_(row_of),
          closed_(u.size(), 0) {
        const auto rows = static_cast<LocalIndex>(u.size());
        for (std::size_t k = 0; k < costs_.size(); ++k) v[columns_[k]] = std::min(v[columns_[k]], costs_[k]);
        std::replace(v.begin(), v.end(), HUGE_VAL, 0.0);
        for (LocalIndex row = 0; row < rows; ++row) take_cheapest(row);
        for (LocalIndex row = 0; row < rows; ++row) {
            if (column_of[row] == nobody) augment(row);
        }
    }

    std::vector<double> u;
    std::vector<double> v;
    std::vector<LocalIndex> row_of;
    std::vector<LocalIndex> column_of;

private:
    using Reach = std::pair<double, LocalIndex>;

    /// Among equals the diagonal wins, so that a good order is left alone.
    void take_cheapest(LocalIndex row) {
        for (Index k = offsets_[row]; k < offsets_[row + 1]; ++k) u[row] = std::min(u[row], costs_[k] - v[columns_[k]]);
        if (u[row] == HUGE_VAL) u[row] = 0;
        for (Index k = offsets_[row]; k < offsets_[row + 1]; ++k) {
            const LocalIndex column = columns_[k];
            if (costs_[k] - v[column] != u[row] || row_of[column] != nobody) continue;
            if (column_of[row] == nobody || column == row) column_of[row] = column;
        }
        if (column_of[row] != nobody) row_of[column_of[row]] = row;
    }

    /// Dijkstra's search from an unmatched row to the nearest unmatched column.
    void augment(LocalIndex start) {
        std::priority_queue<Reach, std::vector<Reach>, std::greater<>> heap;
        std::vector<LocalIndex> touched;
        Reach end{HUGE_VAL, nobody};
        const auto scan = [&](LocalIndex row, double so_far) {
            for (Index k = offsets_[row]; k < offsets_[row + 1]; ++k) {
                const LocalIndex column = columns_[k];
                const double length = so_far + std::max(0.0, costs_[k] - u[row] - v[column]);
                if (closed_[column] != 0 || length >= std::min(distance_[column], end.first)) continue;
                if (distance_[column] == HUGE_VAL) touched.push_back(column);
                distance_[column] = length;
                reached_from_[column] = row;
                if (row_of[column] == nobody) {
                    end = {length, column};
                } else {
                    heap.emplace(length, column);
                }
            }
        };
        for (scan(start, 0); !heap.empty() && heap.top().first < end.first;) {
            const auto [length, column] = heap.top();
            heap.pop();
            if (std::exchange(closed_[column], 1) == 0) scan(row_of[column], length);
        }
        // No later path can pass through the columns of a search that failed, so they stay closed.
        if (end.second == nobody) return;

        u[start] += end.first;
        for (const LocalIndex column : touched) {
            if (std::exchange(closed_[column], 0) != 0) {
                u[row_of[column]] += end.first - distance_[column];
                v[column] -= end.first - distance_[column];
            }
            distance_[column] = HUGE_VAL;
        }
        for (LocalIndex column = end.second; column != nobody;) {
            row_of[column] = reached_from_[column];
            column = std::exchange(column_of[reached_from_[column]], column);
        }
    }

    std::span<const Index> offsets_;
    std::span<const LocalIndex> columns_;
    std::vector<double> costs_;
    std::vector<double> distance_;
    std::vector<LocalIndex> reached_from_;
    std::vector<char> closed_;
};

/// The nearest, within a range in which products of two stay finite.
double power_of_two(double logarithm) { return std::exp2(std::round(std::clamp(logarithm, -480.0, 480.0))); }

}  // namespace

template <Scalar T>
Matching match(const HostCsr<T>& a) {
    const LocalIndex n = a.rows();
    std::vector<double> costs(a.entries());
    std::vector<double> row_sizes(n, 0);
    for (LocalIndex row = 0; row < n; ++row) {
        double largest = -HUGE_VAL;
        for (Index k = a.offsets[row]; k < a.offsets[row + 1]; ++k) {
            costs[k] = -std::log2(magnitude(a.values[k]));
            largest = std::max(largest, -costs[k]);
        }
        if (largest > -HUGE_VAL) row_sizes[row] = largest;
        for (Index k = a.offsets[row]; k < a.offsets[row + 1]; ++k) costs[k] += row_sizes[row];
    }
    Assignment best(a.offsets, a.columns, costs);

    Matching matching{std::move(best.row_of), std::vector<double>(n), std::vector<double>(n)};
    for (LocalIndex row = 0, column = 0; row < n; ++row) {
        if (best.column_of[row] != nobody) continue;
        while (matching.row_of_column[column] != nobody) ++column;
        matching.row_of_column[column] = row;
        ++matching.unmatched;
    }
    if (matching.unmatched > 0) {  // the duals bound nothing, so equilibrate the rows and then the columns
        best.u.assign(n, 0);
        best.v.assign(n, HUGE_VAL);
        for (Index k = 0; k < a.entries(); ++k) best.v[a.columns[k]] = std::min(best.v[a.columns[k]], costs[k]);
        std::replace(best.v.begin(), best.v.end(), HUGE_VAL, 0.0);
    }
    for (LocalIndex i = 0; i < n; ++i) {
        matching.row_scaling[i] = power_of_two(best.u[i] - row_sizes[i]);
        matching.column_scaling[i] = power_of_two(best.v[i]);
    }
    return matching;
}

#define INSTANTIATE(T) template Matching match(const HostCsr<T>&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
