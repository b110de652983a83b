#include "linalg/dense/gemm.hpp"

#include <gtest/gtest.h>

#include <krylith/error.hpp>

#include "linalg/dense/host_gemm.hpp"
#include "linalg/dense/redistribute.hpp"
#include "linalg/dense_support.hpp"

namespace krylith::test {
namespace {

constexpr std::array all_ops{Op::none, Op::transpose, Op::adjoint};

/// Random operands in the given layouts, and what their product must be.
template <class T>
class Case {
public:
    Case(const Context& where, const GemmShape& shape, const std::array<Layout, 3>& layouts,
         T beta = from_parts<T>(0.25, -1))
        : where_(where), depth_(shape.lengths[dimension_k]), expected_(0, 0) {
        const auto random = [&](Role operand) {
            return Whole<T>::random(layouts[operand].rows.length, layouts[operand].columns.length, operand);
        };
        const T alpha = from_parts<T>(1.5, 0.5);
        Whole<T> c = random(operand_c);
        Whole<T> sum = product(random(operand_a), shape.op_a, random(operand_b), shape.op_b);
        for (std::size_t i = 0; i < c.values.size(); ++i) sum.values[i] = alpha * sum.values[i] + beta * c.values[i];
        if (beta == T(0)) std::ranges::fill(c.values, T(NAN));
        expected_ = own_part(sum, layouts[operand_c]);
        a_ = distribute(where, random(operand_a), layouts[operand_a]);
        b_ = distribute(where, random(operand_b), layouts[operand_b]);
        c_ = distribute(where, c, layouts[operand_c]);
        task = {alpha, a_.view(), b_.view(), beta, c_.view()};
    }

    /// In units of the rounding that such a sum may suffer.
    [[nodiscard]] double error() const {
        return largest_difference(fetch(where_.device(), c_.local()), expected_) / (epsilon<T> * 4 * (4.0 + depth_));
    }

    GemmTask<T> task;

private:
    const Context& where_;
    Index depth_;
    Whole<T> expected_;
    DistributedMatrix<T> a_, b_, c_;
};

std::array<Layout, 3> layouts_of(const GemmPlan& plan) {
    return {plan.layout(operand_b), plan.layout(operand_a), plan.layout(operand_c)};
}

std::array<Layout, 3> layouts_on(const GemmShape& shape, GridShape grid, Index block) {
    std::array<Layout, 3> layouts;
    for (const Role operand : operands) {
        const auto [down, across] = shape.dimensions(operand);
        layouts[operand] = Layout::on_grid(shape.lengths[down], shape.lengths[across], block, grid);
    }
    return layouts;
}

/// Checks the result, and the words sent against the plan.
template <class T>
void check(Gemm& gemm, const GemmPlan& plan, const std::array<Layout, 3>& layouts, T beta = from_parts<T>(0.25, -1)) {
    const auto [m, n, k] = plan.shape.lengths;
    SCOPED_TRACE(testing::Message() << m << " x " << n << " x " << k << ", ops " << int(plan.shape.op_a)
                                    << int(plan.shape.op_b) << ", grid " << plan.axes[0].parts() << plan.axes[1].parts()
                                    << plan.axes[2].parts() << ", cut " << plan.cut);
    const Case<T> problem(context(), plan.shape, layouts, beta);
    const Index before = context().collectives().bytes_sent();
    gemm.run(plan, problem.task);
    EXPECT_LE(problem.error(), 1);
    EXPECT_EQ(world().sum(context().collectives().bytes_sent() - before), plan.words() * sizeof(T));
}

template <class T>
class GemmOf : public testing::Test {};
using Scalars = testing::Types<float, double, ComplexFloat, ComplexDouble>;
TYPED_TEST_SUITE(GemmOf, Scalars);

TYPED_TEST(GemmOf, AnyShapeAndOperationIsRightAndSendsWhatThePlanSays) {
    const std::vector<std::array<Index, 3>> shapes{{37, 29, 19}, {7, 5, 61}, {53, 3, 41}, {2, 47, 43},
                                                   {1, 1, 1},    {9, 1, 14}, {5, 4, 0},   {0, 3, 2}};
    const Index panel = messages_are_slow() ? 32 : 8;
    Gemm gemm(context(), {.panel = panel, .always_buffered = world().size() == 1 && is_single<TypeParam>});
    int number = 0;
    for (const auto& lengths : shapes) {
        for (const Op op_a : all_ops) {
            for (const Op op_b : all_ops) {
                if (++number % 17 != 1 && messages_are_slow()) continue;
                const GemmPlan plan = plan_gemm({lengths, op_a, op_b}, world().size(), number % 2 == 0 ? 3 : 12);
                check<TypeParam>(gemm, plan, layouts_of(plan));
            }
        }
    }
}

TEST(Gemm, TakesOperandsOnAnyScalapackGrid) {
    Gemm gemm(context(), {.panel = messages_are_slow() ? 32 : 8});
    int number = 0;
    for (const GridShape grid : all_grids()) {
        for (const auto& lengths :
             std::vector<std::array<Index, 3>>{{31, 26, 23}, {40, 3, 37}, {4, 39, 35}, {3, 4, 70}}) {
            for (const Op op_a : {Op::none, Op::adjoint}) {
                for (const Op op_b : {Op::none, Op::transpose}) {
                    if (++number % 9 != 1 && messages_are_slow()) continue;
                    const GemmShape shape{lengths, op_a, op_b};
                    const auto layouts = layouts_on(shape, grid, 3);
                    check<ComplexDouble>(gemm, plan_gemm(shape, layouts, 8), layouts, number % 3 == 0 ? 0 : 2);
                }
            }
        }
    }
}

TEST(Gemm, LayersOfAGridSumTheirResults) {
    const int ranks = world().size();
    const int layers = ranks % 2 == 0 ? 2 : ranks;
    const GemmPlan plan{{{23, 19, 30}},
                        {Axis::strided(23, 4, ranks / layers, 1), Axis::strided(19, 5, 1, 0),
                         Axis::strided(30, 7, layers, ranks / layers)}};
    Gemm gemm(context(), {.panel = 16});
    check<double>(gemm, plan, layouts_of(plan));
    check<double>(gemm, plan, layouts_of(plan), 0);
}

TEST(Gemm, Tf32IsUsedOnlyWhenAskedFor) {
    const GemmPlan plan = plan_gemm({{132, 100, 72}, Op::adjoint, Op::transpose}, world().size(), 256);
    const auto error = [&]<class T>(T /*type*/, Arithmetic arithmetic) {
        const Case<T> problem(context(), plan.shape, layouts_of(plan));
        Gemm(context(), {arithmetic}).run(plan, problem.task);
        return problem.error();
    };
    EXPECT_LE(error(0.0F, Arithmetic::exact), 1);
    EXPECT_LE(error(0.0F, Arithmetic::tf32), 1024);
}

TEST(Redistribution, MovesOnlyTheEntriesThatChangeOwner) {
    const auto whole = Whole<double>::random(23, 31, 1);
    const Layout from = Layout::on_grid(23, 31, 4, all_grids().front());
    const Layout to{Axis::strided(23, 3, world().size(), 1, world().size() - 1), Axis::strided(31, 7, 1, 0)};
    const auto source = distribute(context(), whole, from);
    const DistributedMatrix<double> target(context(), to);
    const Index before = context().collectives().bytes_sent();
    redistribute(context(), *Stream::make(context().device(), Stream::Kind::main), source.view(), target.view());
    EXPECT_EQ(largest_difference(fetch(context().device(), target.local()), own_part(whole, to)), 0);
    EXPECT_EQ(world().sum(context().collectives().bytes_sent() - before), 8 * entries_that_move(from, to));
}

TEST(HostGemm, OperandsLargerThanTheDeviceStreamThroughIt) {
    constexpr std::size_t limit = 40000;
    const Context host(world().handle(), DeviceChoice::cpu, false);
    HostGemm gemm(context(), host, {.panel = 16}, limit);
    for (const Op op : {Op::none, Op::adjoint}) {
        for (const ComplexDouble beta : {ComplexDouble(0), ComplexDouble(1, 2)}) {
            const GemmPlan plan = plan_gemm({{93, 85, 70}, op, op}, world().size(), 32);
            const Case<ComplexDouble> problem(host, plan.shape, layouts_of(plan), beta);
            EXPECT_TRUE(gemm.run(plan, problem.task));
            EXPECT_LE(problem.error(), 1);
        }
    }
}

TEST(HostGemm, OperandsThatFitStayOnTheDevices) {
    const Context host(world().handle(), DeviceChoice::cpu, false);
    const GemmPlan plan = plan_gemm({{33, 45, 20}}, world().size(), 32);
    const Case<double> problem(host, plan.shape, layouts_of(plan));
    EXPECT_EQ(HostGemm(context(), host, {}, 1 << 20).run(plan, problem.task), world().size() == 1);
    EXPECT_LE(problem.error(), 1);
}

TEST(Tiling, KeepsWithinItsMemoryAndHidesTransfers) {
    const MatrixView<double> square{nullptr, 32768, 32768, 32768};
    const Tiling tiling = Tiling::fitting({square, square, square}, 4096, 8'000'000'000);
    EXPECT_LE(8 * tiling.entries(), 8e9);
    EXPECT_EQ(std::min(tiling.rows, tiling.columns), 16384);
    EXPECT_THROW((void)Tiling::fitting({square, square, square}, 4096, 10), MachineError);
}

// The first row decides how the columns are aligned, and so how wide the words of the copy are.
TEST(Stream, ACopyInTheBackgroundTakesAnyPartOfAMatrix) {
    constexpr Index rows = 9000;
    constexpr Index columns = 37;
    Device& device = context().device();
    const auto whole = Whole<float>::random(rows, columns, 1);
    const Buffer<float> from(device, whole.values);
    for (const Index first : {4, 2, 1}) {
        const auto to = Buffer<float>::zeros(device, (rows - first) * columns);
        const auto copy = MatrixView<float>::packed(to.data(), rows - first, columns);
        Stream::make(device, Stream::Kind::main)
            ->copy_in_background(
                copy, MatrixView<float>::packed(from.data(), rows, columns).part(first, 0, rows - first, columns));
        const std::vector<float> copied = to.download();
        for (Index k = 0; k < std::ssize(copied); ++k)
            ASSERT_EQ(copied[k], whole.values[first + k % copy.rows + k / copy.rows * rows]);
    }
}

TEST(Stream, TransfersLongerThanAStagingBufferArriveWhole) {
    Device& device = context().device();
    for (const auto& [rows, columns] : {std::pair<Index, Index>{2'200'001, 2}, {1001, 7001}}) {
        auto sent = Whole<double>::random(rows, columns, 1);
        Whole<double> received(rows, columns);
        const Buffer<double> memory(device, (rows + 3) * columns);
        const auto stream = Stream::make(device, Stream::Kind::main);
        stream->upload(MatrixView<double>{memory.data(), rows, columns, rows + 3}, sent.view());
        stream->download(received.view(), MatrixView<double>{memory.data(), rows, columns, rows + 3});
        device.wait();
        EXPECT_EQ(largest_difference(sent, received), 0);
    }
}

}  // namespace
}  // namespace krylith::test
