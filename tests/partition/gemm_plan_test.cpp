#include "partition/gemm_plan.hpp"

#include <gmock/gmock.h>

#include <krylith/error.hpp>

namespace krylith::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

std::array<int, 3> grid_of(const GemmPlan& plan) {
    return {plan.axes[0].parts(), plan.axes[1].parts(), plan.axes[2].parts()};
}

TEST(BlockCyclic, DealsBlocksAsScalapackDoes) {
    const Axis axis = Axis::strided(11, 2, 3, 1, 1);
    EXPECT_THAT(axis.offsets, ElementsAre(1, 2, 0));
    EXPECT_THAT(axis.indices(0), ElementsAre(0, 1, 6, 7));
    EXPECT_THAT(axis.indices(2), ElementsAre(4, 5, 10));
    EXPECT_EQ(axis.count_before(1, 9), 3);
    EXPECT_EQ(axis.part_of(9), 1);
}

TEST(GemmPlan, TheLargestOperandStaysPut) {
    EXPECT_EQ(plan_gemm({{10000, 10000, 100}}, 16, 512).stationary(), operand_c);
    EXPECT_EQ(plan_gemm({{10000, 100, 10000}}, 16, 512).stationary(), operand_a);
    EXPECT_EQ(plan_gemm({{100, 10000, 10000}}, 16, 512).stationary(), operand_b);
}

TEST(GemmPlan, ALongSumIsSplit) {
    EXPECT_THAT(grid_of(plan_gemm({{100, 100, 1000000}}, 12, 512)), ElementsAre(1, 1, 12));
}

TEST(GemmPlan, MeetsTheLowerBoundWhereTheRanksFactorWell) {
    for (const auto& [lengths, ranks] : {std::pair<std::array<Index, 3>, int>{{4096, 4096, 4096}, 64},
                                         {{9600, 2400, 600}, 3},
                                         {{9600, 2400, 600}, 36},
                                         {{9600, 2400, 600}, 512}}) {
        EXPECT_NEAR(plan_gemm({lengths}, ranks, 512).words() / least_words({lengths}, ranks), 1, 1e-9);
    }
}

TEST(GemmPlan, NeverBeatsTheLowerBound) {
    for (int ranks = 1; ranks <= 50; ++ranks) {
        const GemmShape shape{{3001, 777, 12345}, Op::transpose};
        EXPECT_GE(plan_gemm(shape, ranks, 256).words(), least_words(shape, ranks) * (1 - 1e-12));
    }
}

TEST(GemmPlan, OperandsOnOneGridAreNotMovedFirst) {
    const Layout square = Layout::on_grid(4096, 4096, 64, {2, 3});
    const GemmPlan plan = plan_gemm({{4096, 4096, 4096}}, {square, square, square}, 512);
    EXPECT_THAT(grid_of(plan), ElementsAre(2, 3, 1));
    EXPECT_THAT(plan.realigned, ElementsAre(0, 0, 0));
}

TEST(GemmShape, AMismatchNamesBothShapes) {
    EXPECT_THAT(([] {
                    GemmShape::of("A", {3, 4}, Op::none, "B", {5, 6}, Op::none);
                }),
                ThrowsMessage<InputError>(AllOf(HasSubstr("A is 3 x 4"), HasSubstr("B is 5 x 6"))));
}

}  // namespace
}  // namespace krylith::test
