// The sizes that are expected are those of a symbolic factorisation in the order of METIS 5.1's nested dissection.

#include "linalg/sparse/fill_estimate.hpp"

#include <algorithm>
#include <numeric>

#include "support/systems.hpp"

namespace krylith::test {
namespace {

using Pattern = TestMatrix<double>;

void add_link(Pattern& a, Index i, Index j) {
    a.rows[i].emplace_back(j, -1);
    a.rows[j].emplace_back(i, -1);
}

Pattern identity(Index n) {
    Pattern a;
    for (Index i = 0; i < n; ++i) a.rows.push_back({{i, 9}});
    return a;
}

/// So many separate boxes, with a seven-point stencil.
Pattern boxes(Index nx, Index ny, Index nz, Index count = 1) {
    Pattern a = identity(nx * ny * nz * count);
    for (Index i = 0; i < a.size(); ++i) {
        if (i % nx > 0) add_link(a, i, i - 1);
        if (i / nx % ny > 0) add_link(a, i, i - nx);
        if (i / nx / ny % nz > 0) add_link(a, i, i - nx * ny);
    }
    return a;
}

Index random_row(const Pattern& a, std::uint64_t key) { return static_cast<Index>(scramble(key) % a.size()); }

Pattern shuffled(const Pattern& a) {
    std::vector<Index> places(a.size());
    std::iota(places.begin(), places.end(), 0);
    std::ranges::sort(places, {}, [](Index i) { return scramble(i); });
    Pattern result = identity(a.size());
    for (Index i = 0; i < a.size(); ++i) {
        for (const auto& [j, value] : a.rows[i]) result.rows[places[i]].emplace_back(places[j], value);
    }
    return result;
}

template <class T>
FillEstimate estimate(const TestMatrix<T>& a) {
    const System<T> system = a.on_device();
    return estimate_fill(dynamic_cast<const SparseMatrix<T>&>(system.matrix()));
}

template <class T>
void expect_about(const TestMatrix<T>& a, double entries, double multiply_adds) {
    const FillEstimate fill = estimate(a);
    EXPECT_GT(fill.entries, entries / 2);
    EXPECT_LT(fill.entries, entries * 2);
    EXPECT_GT(fill.multiply_adds, multiply_adds / 4);
    EXPECT_LT(fill.multiply_adds, multiply_adds * 4);
}

TEST(FillEstimate, FollowsTheShapeOfAMesh) {
    expect_about(boxes(5000, 1, 1), 1.5e4, 2.2e4);
    expect_about(boxes(160, 160, 1), 5.7e5, 2.2e7);
    expect_about(boxes(25, 25, 25), 1.9e6, 4.3e8);
    expect_about(boxes(8, 8, 250), 7.9e5, 4.3e7);
}

TEST(FillEstimate, TakesComplexValues) { expect_about(TestMatrix<ComplexDouble>::grid(60, 0, 0), 5.7e4, 9.5e5); }

TEST(FillEstimate, DoesNotDependOnTheOrderOfTheRows) {
    expect_about(shuffled(boxes(160, 160, 1)), 5.7e5, 2.2e7);
    expect_about(shuffled(boxes(25, 25, 25)), 1.9e6, 4.3e8);
}

TEST(FillEstimate, KeepsSeparatePartsApart) {
    expect_about(shuffled(boxes(3, 3, 3, 400)), 5.9e4, 1.8e5);
    Pattern a = identity(40000);
    std::ranges::copy(boxes(25, 25, 25).rows, a.rows.begin());
    expect_about(a, 1.9e6, 4.3e8);
}

TEST(FillEstimate, TakesASampleOfAWideStencil) {
    const Pattern nodes = boxes(10, 10, 10);
    constexpr Index unknowns = 8;
    Pattern a = identity(nodes.size() * unknowns);
    for (Index i = 0; i < a.size(); ++i) {
        for (const auto& [node, value] : nodes.rows[i / unknowns]) {
            for (Index k = 0; k < unknowns; ++k) a.rows[i].emplace_back(node * unknowns + k, value);
        }
    }
    expect_about(a, 1.8e6, 4.2e8);
}

TEST(FillEstimate, IsNotMisledByDenseRowsOrColumns) {
    Pattern a = boxes(160, 160, 1);
    for (Index i = 0; i < a.size(); ++i) {
        a.rows[7].emplace_back(i, 1);
        a.rows[i].emplace_back(9000, 1);
        add_link(a, i, 20000);
    }
    expect_about(a, 6.6e5, 2.5e7);
}

TEST(FillEstimate, FindsAMeshWithLongLinksCheap) {
    Pattern a = boxes(160, 160, 1);
    for (Index k = 0; k < 500; ++k) add_link(a, random_row(a, k), random_row(a, 1000 + k % 100));
    expect_about(a, 6.4e5, 3.3e7);
}

TEST(FillEstimate, FindsARandomMatrixNearlyDense) {
    Pattern a = identity(4000);
    for (Index k = 0; k < 3 * a.size(); ++k) add_link(a, k / 3, random_row(a, k));
    expect_about(a, 1.4e6, 7.3e8);
}

TEST(FillEstimate, TakesTheSmallestMatrices) {
    EXPECT_EQ(estimate(identity(1)).entries, 1);
    EXPECT_EQ(estimate(identity(100)).entries, 100);
    expect_about(boxes(2, 1, 1), 3, 2.5);
    expect_about(Pattern::dense(std::vector(40, std::vector(40, 1.0))), 820, 1.1e4);
}

TEST(FillEstimate, IsTheSameEachTimeAndOnEveryRank) {
    const Pattern a = shuffled(boxes(12, 12, 12));
    const FillEstimate fill = estimate(a);
    EXPECT_EQ(world().max(fill.entries), world().min(fill.entries));
    EXPECT_EQ(estimate(a).multiply_adds, fill.multiply_adds);
}

}  // namespace
}  // namespace krylith::test
