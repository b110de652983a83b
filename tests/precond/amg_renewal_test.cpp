// Multigrid after new values: its coarse levels, and when it is made anew.

#include "krylov/lanczos_kernels.hpp"
#include "precond/amg/amg.hpp"
#include "precond/amg/hierarchy.hpp"
#include "precond/classical/classical.hpp"
#include "support/caller.hpp"

namespace krylith::test {
namespace {

using Real = TestMatrix<double>;
using testing::Contains;
using testing::HasSubstr;

/// All copied; gathered on one rank; the second level spread and the third copied.
constexpr std::array<amg::Placement, 3> placements{{{.most_copied_entries = 1'000'000},
                                                    {.least_rows_for_a_rank = 1'000'000},
                                                    {.most_copied_entries = 1000, .least_rows_for_a_rank = 0}}};

/// On a square, with a coefficient for each two cells, the lower first. It is held at its first cell unless `free`.
/// Diagonal neighbours have the coefficient `across`, which is stored even if it is zero.
Real diffusion(Index edge, const std::function<double(Index, Index)>& coefficient, bool free = false,
               double across = 0) {
    Real a{std::vector<Real::Row>(edge * edge)};
    for (Index i = 0; i < a.size(); ++i) {
        double sum = !free && i < edge ? coefficient(i, i) : 0;
        for (int k = 0; k < 9; ++k) {
            const Index x = i % edge + k % 3 - 1;
            const Index y = i / edge + k / 3 - 1;
            if (std::min(x, y) < 0 || std::max(x, y) >= edge) continue;
            const Index j = x + edge * y;
            const double value = k == 4 ? 0 : k % 2 == 0 ? across : coefficient(std::min(i, j), std::max(i, j));
            a.rows[i].emplace_back(j, -value);
            sum += value;
        }
        std::ranges::find(a.rows[i], i, &std::pair<Index, double>::first)->second = sum;
    }
    return a;
}

double even(Index /*i*/, Index /*j*/) { return 1; }
double rough(Index i, Index j) { return std::pow(10.0, 1 + noise(i, j)); }
auto stretched(double factor) {
    return [factor](Index i, Index j) { return j == i + 1 ? factor : 1; };
}

template <class T>
amg::Grid<T> grid_of(const System<T>& system) {
    return amg::Grid<T>::over(dynamic_cast<SparseMatrix<T>&>(system.matrix()));
}

/// How far a level's matrix is from R A P with that of the level above, on a random vector. An inverse is applied to
/// that product.
template <class S>
double distance_from_galerkin(amg::Hierarchy<S>& levels, std::size_t depth) {
    using Relax = amg::Relax<S>;
    Device& device = context().device();
    amg::Level<S>& fine = levels[depth - 1];
    amg::Level<S>& coarse = levels[depth];
    const Block<S> v = coarse.smoothed.part(0, 1);
    const Block<S> own = fine.transfer->x(1);
    const Block<S> galerkin = fine.transfer->b(1);
    const Vectors<S> product(device, fine.distribution.range.count, 1);
    device.run(v.rows, RandomSigns<S>{v.data});
    fine.transfer->prolong(v, coarse.halo, fine.smoothed.part(0, 1));
    fine.with_halo().multiply(fine.smoothed.part(0, 1), Relax::product(product.column(0)));
    fine.transfer->restrict_from(product.block());
    coarse.with_halo().multiply(coarse.direct ? galerkin : v, Relax::product(own.data));
    const auto on_host = [&](const S* x) {
        std::vector<S> entries(v.rows);
        device.download(entries.data(), x, v.rows * sizeof(S));
        return joined(std::vector<Wide<S>>(entries.begin(), entries.end()));
    };
    return relative_difference(on_host(own.data), on_host(coarse.direct ? v.data : galerkin.data));
}

template <class S>
void expect_galerkin_levels(const TestMatrix<Wide<S>>& first, const TestMatrix<Wide<S>>& second, bool hermitian,
                            bool classical, double tolerance) {
    using T = Wide<S>;
    const System<T> before = first.on_device();
    const System<T> after = second.on_device();
    for (const amg::Placement placement : placements) {
        amg::Hierarchy<S> levels(finest_grid<T>({.a = &before.matrix()}),
                                 classical ? classical_recipe<T>(false) : std::make_shared<amg::Recipe<T>>(),
                                 {.hermitian = hermitian, .placement = placement});
        EXPECT_EQ(levels.refresh(grid_of(after), Kept::coarse_levels), Kept::transfers);
        for (std::size_t depth = 1; levels[depth - 1].transfer; ++depth)
            EXPECT_LE(distance_from_galerkin(levels, depth), tolerance) << "on level " << depth;
    }
}

TEST(AmgRenewal, GivesEachLevelItsGalerkinProductWhereverItLies) {
    using Complex = TestMatrix<ComplexDouble>;
    expect_galerkin_levels<double>(diffusion(50, even), diffusion(50, rough), true, false, 1e-11);
    expect_galerkin_levels<float>(diffusion(50, even), diffusion(50, rough), true, false, 1e-4);
    expect_galerkin_levels<ComplexDouble>(Complex::grid(50, 0.1, 0.3), Complex::grid(50, 2, 0.1), false, false, 1e-11);
    expect_galerkin_levels<ComplexDouble>(Complex::grid(50, 0.1, 0), Complex::grid(50, 2, 0), true, false, 1e-11);
    expect_galerkin_levels<double>(Real::grid(40, 0, 0.5), Real::grid(40, 1, 0.2), false, true, 1e-11);
}

TEST(AmgRenewal, BackToTheFirstValuesGivesTheFirstCycle) {
    const std::vector<double> b = random_vector<double>(2500, 1);
    const System<double> first = diffusion(50, even).on_device();
    const System<double> second = diffusion(50, rough).on_device();
    for (const amg::Placement placement : placements) {
        const auto cycle = make_amg<double>({.a = &first.matrix(), .hermitian = true}, placement);
        const std::vector<double> fresh = product(*cycle, b, 0);
        EXPECT_TRUE(cycle->take_values(second.matrix()) && cycle->take_values(first.matrix()));
        EXPECT_LE(relative_difference(product(*cycle, b, 0), fresh), 1e-10);
    }
}

/// A solver with aggregation, and its reports.
class Sequence {
public:
    explicit Sequence(const Real& a, Options options = {{"precond", "amg"}}, bool solves = true)
        : solver_(MPI_COMM_WORLD, on_the_test_device(options.set("recycle", "off").set("partition", "rows"))), a_(a) {
        solver_.setup(CallersRows(a).rows());
        if (solves) first = solve();
    }

    Report solve() {
        Report report = checked_solve(solver_, a_);
        EXPECT_TRUE(report.converged);
        return report;
    }
    Report after(const Real& a, int right_hand_sides = 1) {
        solver_.update(CallersRows(a_ = a).rows());
        if (right_hand_sides == 1) return solve();
        std::vector<double> b;
        for (int j = 0; j < right_hand_sides; ++j)
            std::ranges::copy(local_part(random_vector<double>(a.size(), j)), std::back_inserter(b));
        std::vector<double> x(b.size());
        Report report = solver_.solve(b, x, right_hand_sides);
        EXPECT_TRUE(report.converged);
        return report;
    }

    Report first;

private:
    Solver<double> solver_;
    Real a_;
};

auto says(const char* words) { return Contains(HasSubstr(words)); }

TEST(AmgUpdate, KeepsItsTransfersThroughLargeChangesAndNeedsFewMoreSteps) {
    if (messages_are_slow()) GTEST_SKIP() << "too slow on ranks that take turns on a GPU";
    Sequence sequence(diffusion(64, even));
    EXPECT_THAT(sequence.after(diffusion(64, even).times(1.3)).notes, says("kept its coarse levels"));
    for (const double phase : {0.0, 2.0, 4.0}) {
        const Real a = diffusion(
            64, [&](Index i, Index j) { return std::pow(10.0, std::sin(phase + 1e-3 * static_cast<double>(i + j))); });
        const Report report = sequence.after(a);
        EXPECT_THAT(report.notes, says("kept its transfers"));
        EXPECT_LE(report.iterations, Sequence(a).first.iterations + 2);
    }
    const Report report = sequence.after(diffusion(64, rough));
    EXPECT_THAT(report.notes, says("kept its transfers"));
    EXPECT_LE(report.iterations, 2 * Sequence(diffusion(64, rough)).first.iterations);
}

TEST(AmgUpdate, IsMadeAnewOnceTheExtraStepsHaveCostAsMuch) {
    if (messages_are_slow()) GTEST_SKIP() << "too slow on ranks that take turns on a GPU";
    const Real a = diffusion(64, stretched(6));
    Sequence sequence(diffusion(64, even));
    const Report kept = sequence.after(a);
    EXPECT_THAT(kept.notes, says("kept its transfers"));
    Report later = kept;
    for (int step = 0; step < 200 && later.iterations == kept.iterations; ++step)
        later = step % 2 == 0 ? sequence.after(a) : sequence.solve();
    EXPECT_THAT(later.notes, says("more iterations"));
    EXPECT_EQ(later.iterations, Sequence(a).first.iterations);
    EXPECT_LT(later.iterations, kept.iterations);
}

TEST(AmgUpdate, IsMadeAnewWithinASolveThatGoesBadly) {
    if (messages_are_slow()) GTEST_SKIP() << "too slow on ranks that take turns on a GPU";
    Sequence sequence(diffusion(150, stretched(1e4)));
    const Report report = sequence.after(diffusion(150, stretched(1e-4)));
    EXPECT_THAT(report.notes, says("converged badly"));
    EXPECT_EQ(report.method, "cg");
    EXPECT_LE(report.iterations, 4 * sequence.first.iterations);
}

TEST(AmgUpdate, NeedsNoEarlierSolveToJudgeByAndStopsTryingWhereThatKeepsFailing) {
    if (messages_are_slow()) GTEST_SKIP() << "too slow on ranks that take turns on a GPU";
    const std::array turned{diffusion(100, stretched(1e-4)), diffusion(100, stretched(1e4))};
    Sequence sequence(turned[1], {{"precond", "amg"}}, false);
    for (int step = 0; step < 5; ++step)
        EXPECT_THAT(sequence.after(turned[step % 2]).notes,
                    says(step == 2 || step == 3 ? "spoilt" : "converged badly"));
}

TEST(AmgUpdate, IsMadeAnewWithinABatchThatGoesBadly) {
    if (messages_are_slow()) GTEST_SKIP() << "too slow on ranks that take turns on a GPU";
    Sequence sequence(diffusion(100, stretched(1e4)));
    const Report report = sequence.after(diffusion(100, stretched(1e-4)), 3);
    EXPECT_THAT(report.notes, says("converged badly"));
    EXPECT_LE(report.iterations, 4 * sequence.first.iterations);
}

TEST(AmgUpdate, RisksNoSolveThatHasFewIterationsToSpare) {
    if (messages_are_slow()) GTEST_SKIP() << "too slow on ranks that take turns on a GPU";
    Sequence sequence(diffusion(64, even), {{"precond", "amg"}, {"max-iterations", "27"}});
    EXPECT_THAT(sequence.after(diffusion(64, rough)).notes, says("iteration limit"));
}

TEST(AmgUpdate, FollowsASingularMatrixInSinglePrecision) {
    if (messages_are_slow()) GTEST_SKIP() << "too slow on ranks that take turns on a GPU";
    const auto field = [](Index i, Index j) { return 2 + std::sin(1e-3 * static_cast<double>(i + j)); };
    const System<double> first = diffusion(64, even, true).on_device();
    const System<double> second = diffusion(64, field, true).on_device();
    const auto size_of_cycle_on_ones = [](Preconditioner<float>& cycle) {
        return std::ranges::max(product(cycle, std::vector<double>(4096, 1), 0));
    };
    const auto cycle = make_amg<float>({.a = &first.matrix(), .hermitian = true});
    cycle->keep_at_most(Kept::transfers);
    EXPECT_TRUE(cycle->take_values(second.matrix()));
    // It would be vast if the last level were inverted on its null vector.
    EXPECT_LE(size_of_cycle_on_ones(*cycle),
              2 * size_of_cycle_on_ones(*make_amg<float>({.a = &second.matrix(), .hermitian = true})));
}

TEST(AmgUpdate, IsMadeAnewAtOnceIfZerosHaveBecomeEntries) {
    if (messages_are_slow()) GTEST_SKIP() << "too slow on ranks that take turns on a GPU";
    Sequence sequence(diffusion(64, even));
    const Real a = diffusion(64, even, false, 3);
    const Report report = sequence.after(a);
    EXPECT_THAT(report.notes, says("made anew for the new values"));
    EXPECT_EQ(report.iterations, Sequence(a).first.iterations);
    EXPECT_THAT(sequence.after(diffusion(64, even)).notes, says("kept its transfers"));
}

TEST(AmgUpdate, GoesOnWithAggregationWhereAFreshChoiceWouldBeClassical) {
    if (messages_are_slow()) GTEST_SKIP() << "too slow on ranks that take turns on a GPU";
    const Real a = diffusion(160, stretched(1e4));
    Sequence sequence(diffusion(160, even), {});
    EXPECT_EQ(sequence.first.preconditioner, "amg");
    const Report report = sequence.after(a);
    EXPECT_EQ(report.attempts.front().preconditioner, "amg");
    EXPECT_EQ(report.preconditioner, "classical") << "once it has to be made anew";
}

}  // namespace
}  // namespace krylith::test
