#include "linalg/dissection/dissection.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <set>
#include <stdexcept>

#include "device/create.hpp"
#include "support/environment.hpp"

namespace krylith::test {
namespace {

using Couplings = std::vector<std::set<LocalIndex>>;

struct HostDissection {
    std::vector<LocalIndex> order;
    std::vector<LocalIndex> tree;
};

HostDissection dissected(const Couplings& rows, int levels, Device& device = context().device()) {
    std::vector<Index> offsets{0};
    std::vector<LocalIndex> columns;
    for (const auto& row : rows) {
        columns.insert(columns.end(), row.begin(), row.end());
        offsets.push_back(std::ssize(columns));
    }
    const Buffer<Index> device_offsets(device, offsets);
    const Buffer<LocalIndex> device_columns(device, columns);
    const Dissection result =
        dissect(device, {device_offsets.data(), device_columns.data(), static_cast<LocalIndex>(rows.size())}, levels);
    return {result.order.download(), result.tree};
}

/// Checks the permutation and the tree.
HostDissection checked_dissection(const Couplings& rows, int levels) {
    HostDissection result = dissected(rows, levels);
    std::vector<LocalIndex> all(rows.size());
    std::iota(all.begin(), all.end(), 0);
    std::vector<LocalIndex> sorted = result.order;
    std::ranges::sort(sorted);
    if (sorted != all || std::ssize(result.tree) != (1 << levels) - 1 || std::ranges::min(result.tree) < 0 ||
        std::reduce(result.tree.begin(), result.tree.end()) != std::ssize(rows)) {
        throw std::logic_error("the order is no permutation, or the tree does not cover it");
    }

    std::vector<int> heap_node(rows.size());
    auto row = result.order.begin();
    auto size = result.tree.begin();
    for (int first = 1 << (levels - 1); first > 0; first /= 2) {
        for (int node = first; node < 2 * first; ++node, ++size) {
            for (int k = 0; k < *size; ++k) heap_node[*row++] = node;
        }
    }
    int unrelated = 0;
    for (std::size_t i = 0; i < rows.size(); ++i) {
        for (const LocalIndex j : rows[i]) {
            const int upper = std::min(heap_node[i], heap_node[j]);
            int lower = std::max(heap_node[i], heap_node[j]);
            while (lower > upper) lower /= 2;
            unrelated += lower != upper ? 1 : 0;
        }
    }
    EXPECT_EQ(unrelated, 0) << rows.size() << " rows, " << levels << " levels";
    return result;
}

/// The entries of the Cholesky factor of a symmetric pattern.
Index factor_entries(const Couplings& rows, const std::vector<LocalIndex>& order) {
    const auto n = static_cast<LocalIndex>(rows.size());
    std::vector<LocalIndex> place(n);
    for (LocalIndex i = 0; i < n; ++i) place[order[i]] = i;
    std::vector<LocalIndex> parent(n, -1);
    std::vector<LocalIndex> visited(n, -1);
    Index entries = n;
    for (LocalIndex i = 0; i < n; ++i) {
        for (const LocalIndex column : rows[order[i]]) {
            for (LocalIndex j = place[column]; j < i && visited[j] != i; j = parent[j]) {
                visited[j] = i;
                ++entries;
                if (parent[j] < 0) parent[j] = i;
            }
        }
    }
    return entries;
}

void couple(Couplings& rows, LocalIndex i, LocalIndex j) {
    rows[i].insert(j);
    rows[j].insert(i);
}

/// The seven-point stencil with several unknowns at each point, in a random order.
Couplings shuffled_box(int nx, int ny, int nz, int unknowns = 1) {
    Couplings rows(static_cast<std::size_t>(nx) * ny * nz * unknowns);
    std::vector<LocalIndex> names(rows.size());
    for (std::size_t i = 0; i < names.size(); ++i) {
        names[i] = static_cast<LocalIndex>(i);
        std::swap(names[i], names[scramble(i) % (i + 1)]);
    }
    const auto couple_points = [&](int p, int q) {
        for (int k = 0; k < unknowns * unknowns; ++k) {
            couple(rows, names[p * unknowns + k / unknowns], names[q * unknowns + k % unknowns]);
        }
    };
    for (int p = 0; p < nx * ny * nz; ++p) {
        couple_points(p, p);
        for (const auto& [stride, edge] : {std::pair(1, nx), {nx, ny}, {nx * ny, nz}}) {
            if (p / stride % edge > 0) couple_points(p, p - stride);
        }
    }
    return rows;
}

TEST(Dissection, OrdersPatternsWithoutCouplings) {
    for (const int n : {0, 1, 2, 300}) {
        Couplings rows(n);
        checked_dissection(rows, 3);
        for (int i = 0; i < n; ++i) rows[i].insert(i);
        EXPECT_EQ(checked_dissection(rows, 10).tree.back(), 0);
    }
}

TEST(Dissection, OrdersCliques) {
    for (const int n : {2, 150}) {
        Couplings rows(n);
        for (int k = 0; k < n * n; ++k) rows[k / n].insert(k % n);
        checked_dissection(rows, 2);
        for (int i = 0; i < n; ++i) rows[i].erase(rows[i].begin(), rows[i].find(i));
        checked_dissection(rows, 5);
    }
}

TEST(Dissection, PutsADenseRowOrColumnInTheRoot) {
    Couplings rows(500);
    for (LocalIndex i = 0; i < 500; ++i) {
        rows[7].insert(i);
        rows[i].insert(11);
    }
    const HostDissection result = checked_dissection(rows, 4);
    EXPECT_EQ(result.tree.back(), 2);
    EXPECT_THAT(std::span(result.order).last(2), testing::ElementsAre(7, 11));
}

TEST(Dissection, KeepsUnrelatedBlocksApartInRandomPatterns) {
    std::mt19937 random(1);
    for (int trial = 0; trial < 12; ++trial) {
        const auto n = static_cast<LocalIndex>(100 + random() % 400);
        const LocalIndex reach = trial % 3 == 0 ? n : 30;
        Couplings rows(n);
        for (int k = 0; k < n * (1 + trial) / 3; ++k) {
            const auto i = static_cast<LocalIndex>(random() % n);
            const auto j = static_cast<LocalIndex>((i + random() % reach) % n);
            rows[i].insert(j);
            if (trial % 2 == 0) rows[j].insert(i);
        }
        checked_dissection(rows, 1 + trial);
    }
}

TEST(Dissection, SplitsPiecesWithoutASeparator) {
    Couplings rows(800);
    for (LocalIndex i = 4; i < 800; ++i) couple(rows, i, i - 4);
    EXPECT_THAT(checked_dissection(rows, 3).tree, testing::ElementsAre(200, 200, 200, 200, 0, 0, 0));
}

TEST(Dissection, CutsAChainThatIsLongerThanItsSearches) {
    const Couplings rows = shuffled_box(3000, 1, 1);
    const HostDissection result = checked_dissection(rows, 2);
    EXPECT_EQ(result.tree.back(), 1);
    EXPECT_GT(std::min(result.tree[0], result.tree[1]), 1000);
    EXPECT_LT(factor_entries(rows, result.order), 3 * 3000);
}

TEST(Dissection, FillsLittleOnAGridWhateverTheLevels) {
    const Couplings rows = shuffled_box(14, 14, 14);
    const HostDissection shallow = checked_dissection(rows, 2);
    // A diagonal plane has three quarters of the points of a straight one.
    EXPECT_LE(shallow.tree.back(), 14 * 14 * 3 / 4);
    const Index entries = factor_entries(rows, shallow.order);
    EXPECT_LT(entries, 135'000);
    EXPECT_EQ(factor_entries(rows, checked_dissection(rows, 10).order), entries);
}

TEST(Dissection, KeepsTheUnknownsOfAPointTogether) {
    const HostDissection result = checked_dissection(shuffled_box(20, 20, 1, 3), 3);
    EXPECT_THAT(result.tree, testing::Each(testing::ResultOf([](LocalIndex size) { return size % 3; }, 0)));
    EXPECT_LE(result.tree.back(), 3 * 20);
}

TEST(Dissection, IsNotMisledByShortcuts) {
    Couplings rows = shuffled_box(60, 60, 1);
    for (LocalIndex i = 0; i < 80; i += 2) couple(rows, i, i + 1);
    EXPECT_LE(checked_dissection(rows, 2).tree.back(), 60 + 25);
}

TEST(Dissection, HalvesAGraphWithoutNarrowPlaces) {
    std::mt19937 random(2);
    Couplings rows(1500);
    for (LocalIndex i = 0; i < 1500; ++i) {
        for (int k = 0; k < 2; ++k) couple(rows, i, static_cast<LocalIndex>(random() % 1500));
    }
    const HostDissection result = checked_dissection(rows, 2);
    EXPECT_LT(result.tree.back(), 1500 / 4);
    EXPECT_GT(std::min(result.tree[0], result.tree[1]), 300);
}

TEST(Dissection, DoesNotDependOnTheThreads) {
    // Fewer rows would be left to one thread.
    const Couplings rows = shuffled_box(80, 78, 1);
    EXPECT_EQ(dissected(rows, 4, *make_cpu_device(2)).order, dissected(rows, 4, *make_cpu_device(1)).order);
}

}  // namespace
}  // namespace krylith::test
