#include "models/grid_problems.hpp"

#include <algorithm>
#include <set>

#include "io/fixtures.hpp"
#include "models/shuffle.hpp"

namespace krylith::test {
namespace {

constexpr Index side = 5;
constexpr Index cells = side * side * side;

TEST(GridProblems, SinesAreEigenvectorsOfPoisson) {
    const double angle = std::acos(-1.0) / (side + 1);
    const auto wave = [&](Index position) { return std::sin(angle * static_cast<double>(position % side + 1)); };
    const auto v = [&](Index cell) { return wave(cell) * wave(cell / side) * wave(cell / side / side); };
    const std::vector<double> a = whole(model_matrix(world(), "poisson", side));
    for (Index i = 0; i < cells; ++i) {
        double product = 0;
        for (Index j = 0; j < cells; ++j) product += a[i * cells + j] * v(j);
        EXPECT_NEAR(product, (6 - 6 * std::cos(angle)) * v(i), 1e-14);
    }
}

TEST(GridProblems, AllAreDiagonallyDominantAndOnlyConvectionIsNonsymmetric) {
    for (const std::string kind : {"poisson", "diffusion", "convection", "shuffled"}) {
        const std::vector<double> a = whole(model_matrix(world(), kind, side));
        bool symmetric = true;
        for (Index i = 0; i < cells; ++i) {
            double neighbours = 0;
            for (Index j = 0; j < cells; ++j) {
                symmetric = symmetric && a[i * cells + j] == a[j * cells + i];
                neighbours += i == j ? 0 : std::abs(a[i * cells + j]);
            }
            EXPECT_GE(a[i * cells + i] * (1 + 1e-14), neighbours) << kind;
        }
        EXPECT_EQ(symmetric, kind != "convection") << kind;
        const Index nonzeros = kind == "shuffled" ? 13 * 13 * 13 : 7 * cells - 6 * side * side;
        EXPECT_EQ(std::count_if(a.begin(), a.end(), [](double x) { return x != 0; }), nonzeros) << kind;
    }
}

TEST(GridProblems, RowsAreSortedAndDoNotDependOnTheRankCount) {
    const Communicator alone(MPI_COMM_SELF);
    for (const char* kind : {"diffusion", "convection", "shuffled"}) {
        const CsrBlock<double> all = model_matrix(alone, kind, side);
        const CsrBlock<double> mine = model_matrix(world(), kind, side);
        const Index first = all.offsets[mine.first_row];
        EXPECT_TRUE(std::equal(mine.columns.begin(), mine.columns.end(), all.columns.begin() + first));
        EXPECT_TRUE(std::equal(mine.values.begin(), mine.values.end(), all.values.begin() + first));
        for (Index row = 0; row < cells; ++row) {
            EXPECT_TRUE(
                std::is_sorted(all.columns.begin() + all.offsets[row], all.columns.begin() + all.offsets[row + 1]));
        }
    }
}

TEST(GridProblems, UnknownKindsAndImpossibleSizesAreRefused) {
    EXPECT_THAT(refusal([] { model_matrix(world(), "heat", 4); }), testing::HasSubstr("choose poisson"));
    EXPECT_THAT(refusal([] { model_matrix(world(), "poisson", 0); }), testing::HasSubstr("not 0"));
    EXPECT_THAT(refusal([] { model_matrix(world(), "poisson", 9000); }), testing::HasSubstr("at least 340 ranks"));
}

TEST(Shuffle, IsAPermutationThatScattersNeighbours) {
    for (const Index count : {1, 2, 16, 17, 1000}) {
        const Shuffle shuffle(count);
        std::set<Index> images;
        Index travel = 0;
        for (Index k = 0; k < count; ++k) {
            images.insert(shuffle.forward(k));
            EXPECT_EQ(shuffle.backward(shuffle.forward(k)), k);
            travel += std::abs(shuffle.forward(k) - shuffle.forward((k + 1) % count));
        }
        EXPECT_EQ(std::ssize(images), count);
        EXPECT_EQ(*images.rbegin(), count - 1);
        EXPECT_GE(travel, count * count / 5);  // a random order travels count² / 3
    }
}

}  // namespace
}  // namespace krylith::test
