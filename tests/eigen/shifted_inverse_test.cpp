#include <numbers>
#include <numeric>

#include "eigen/whole_matrices.hpp"
#include "precond/direct/factors.hpp"
#include "strategy/inertia_proof.hpp"
#include "strategy/krylov_pairs.hpp"

namespace krylith::test {
namespace {

using testing::Contains;
using testing::HasSubstr;

struct Question {
    Entrywise a;
    std::optional<Entrywise> m{};
    std::optional<Number> shift{};
    int count = 4;
    Which which = Which::largest_magnitude;
    Options options{};
};

template <class T = double>
Pencil<T> pencil_of(const Question& question) {
    Pencil<T> pencil(distribute<T>(question.a));
    if (!question.m) return pencil;
    const CsrBlock<T> m = own_rows<T>(*question.m);
    pencil.set_mass(upload_csr<T>(context(), m.offsets, m.columns, m.values.data(), std::ssize(m.values)));
    return pencil;
}

template <class T = double>
EigenSolution answer(const Question& question, const Pencil<T>& pencil, EigenRequest<T> request = {}) {
    request.count = question.count;
    request.which = question.which;
    if (question.shift) request.shift = {question.shift->real(), question.shift->imag()};
    const auto pairs = pairs_near_shift(pencil, Settings(question.options), request);
    EigenSolution found{pairs.report, pairs.restarts,
                        std::vector<ComplexDouble>(pencil.system().user_rows() * pairs.report.values.size())};
    pairs.download(pencil.system(), found.vectors.data());
    return found;
}

std::vector<Number> times(const Entrywise& a, const std::vector<Number>& x) {
    std::vector<Number> y(a.n);
    for (int k = 0; k < a.n * a.n; ++k) y[k % a.n] += a.entry(k % a.n, k / a.n) * x[k / a.n];
    return y;
}

Number dot(const std::vector<Number>& x, const std::vector<Number>& y) {
    return std::transform_reduce(x.begin(), x.end(), y.begin(), Number{}, std::plus{},
                                 [](Number u, Number v) { return std::conj(u) * v; });
}

/// The values are LAPACK's, of a size near 1, and the vectors belong to them.
template <class T = double>
EigenSolution expect_right(const Question& question, const Pencil<T>& pencil) {
    EigenSolution found = answer(question, pencil);
    EXPECT_TRUE(found.converged) << found.diagnosis;
    EXPECT_EQ(std::ssize(found.values), question.count);
    const Entrywise m = question.m.value_or(identity(question.a.n));
    std::vector<Number> expected = dense_pairs(question.a, m).values;
    const auto size = [&](Number z) { return std::abs(z - question.shift.value_or(0)); };
    std::ranges::sort(expected, std::greater{}, [&](Number z) {
        if (question.shift && question.which == Which::largest_magnitude) return -size(z);
        if (question.shift) z = 1.0 / (z - *question.shift);
        return merit(question.which, {z.real(), z.imag()}, !is_complex<T>);
    });
    for (int j = 0; j < std::ssize(found.values); ++j) {
        EXPECT_NEAR(size(found.values[j]), size(expected[j]), 1e-7) << j;
        const std::vector<Number> x = whole_vector(found, m.n, j);
        const std::vector<Number> mx = times(m, x);
        std::vector<Number> r = times(question.a, x);
        for (int i = 0; i < m.n; ++i) r[i] -= found.values[j] * mx[i];
        EXPECT_LE(std::sqrt(dot(r, r).real()), 1e-7 * std::max(1.0, std::abs(found.values[j]))) << j;
        EXPECT_NEAR(std::sqrt(dot(r, r).real()), found.residuals[j], 1e-12) << j;
        for (int k = pencil.hermitian() ? 0 : j; k <= j; ++k)
            EXPECT_LE(std::abs(dot(whole_vector(found, m.n, k), pencil.hermitian() ? mx : x) - Number(k == j)), 1e-9);
    }
    return found;
}

template <class T = double>
EigenSolution expect_right(const Question& question) {
    return expect_right(question, pencil_of<T>(question));
}

/// Uncoupled copies of a chain of springs, whose ends are `free` or held.
Entrywise chains(int copies, int length, bool free) {
    return {copies * length, [=](int i, int j) {
                const bool at_an_end = i % length == 0 || i % length == length - 1;
                return Number(i == j                                             ? (free && at_an_end ? 1 : 2)
                              : i / length == j / length && std::abs(i - j) == 1 ? -1
                                                                                 : 0);
            }};
}

Entrywise masses(int n, double skew = 0) {
    return {n, [=](int i, int j) {
                return Number(i == j ? 3 + noise(6, i) : std::abs(i - j) == 1 ? 0.5 + skew * (i - j) : 0);
            }};
}

Entrywise convection(int n, double peclet) {
    return {n, [=](int i, int j) { return Number(i == j ? 2 : std::abs(i - j) == 1 ? -1 + peclet * (j - i) : 0); }};
}

class ShiftedInverse : public testing::Test {
    void SetUp() override {
        if (!has_mumps()) GTEST_SKIP() << "this build has no MUMPS";
        if (messages_are_slow()) GTEST_SKIP() << "too slow on ranks that take turns on a GPU";
    }
};

TEST_F(ShiftedInverse, ProvesByInertiaThatItHasTheNearestOfAPair) {
    EXPECT_TRUE(expect_right({chain(70, 0), masses(70), 0.4}).proved_complete);
}

TEST_F(ShiftedInverse, RanksTheInvertedValuesSoAsToLookAboveOrBelow) {
    for (const Which which : {Which::largest_real, Which::smallest_real})
        EXPECT_TRUE(expect_right({chain(70, 0), {}, 1.1, 3, which}).proved_complete);
    EXPECT_THAT(
        [] {
            expect_right({chain(70, 0), {}, 0.01, 3, Which::smallest_real});
        },
        testing::ThrowsMessage<InputError>(HasSubstr("at most 2 eigenvalues lie below")));
}

TEST_F(ShiftedInverse, FindsMoreCopiesThanItsBandIsWide) {
    EXPECT_TRUE(expect_right({chains(7, 12, false), {}, 1.0, 9}).proved_complete);
}

TEST_F(ShiftedInverse, FindsTheZerosOfASingularMatrixAndTheValuesAfterThem) {
    expect_right({chains(6, 13, true), masses(78), 0.0, 9});
    expect_right({chains(6, 13, true), {}, 0.0, 3});
}

TEST_F(ShiftedInverse, LeavesAnEigenvalueAtTheShiftOutOfThoseAboveIt) {
    for (const std::optional<Entrywise>& mass : {std::optional<Entrywise>(), std::optional(masses(65))}) {
        Question question{chains(5, 13, true), mass, 0.0, 6, Which::largest_real};
        const EigenSolution found = answer(question, pencil_of(question));
        EXPECT_TRUE(found.converged);
        question.shift = 1e-4;
        EXPECT_LE(std::abs(found.values.at(5) - expect_right(question).values.at(5)), 1e-9);
    }
    const Question one{diagonal({1, 2, 3.1, 2, 4, 5, 6, 7, 0.5}), {}, 2.0, 1, Which::smallest_real};
    EXPECT_NEAR(answer(one, pencil_of(one)).values.at(0).real(), 1, 1e-9);
}

TEST_F(ShiftedInverse, TakesAShiftThatIsAnEigenvalue) {
    const EigenSolution found = expect_right({diagonal({1, 2, 3.1, 2, 4, 5, 6, 7, 0.5}), {}, 2.0});
    EXPECT_THAT(found.notes, Contains(HasSubstr("pole was moved")));
    expect_right({chain(71, 0), {}, 2.0, 3});
    expect_right({convection(61, 0.05), {}, 2.0, 3});
    expect_right({convection(61, 0.05), {}, 2 + 1e-11, 3});
}

TEST_F(ShiftedInverse, GivesTheFiniteValuesOfASingularMass) {
    const Entrywise lumped{60, [](int i, int j) { return Number(i == j && i % 5 == 0); }};
    EXPECT_TRUE(expect_right({chain(60, 0), lumped, 0.3}).proved_complete);
    const Entrywise in_pairs{60, [](int i, int j) { return Number(i / 2 == j / 2); }};
    expect_right({chain(60, 0), in_pairs, 0.3});
    expect_right({convection(60, 0.05), lumped, 0.3});
}

TEST_F(ShiftedInverse, CountsBesideConstraints) {
    const Entrywise springs = chain(60, 0);
    const Entrywise tied{63, [=](int i, int j) {
                             const int row = std::max(i, j);
                             const int column = std::min(i, j);
                             return row < 60 ? springs.entry(i, j)
                                             : Number((column == 17 * (row - 60)) - (column == 17 * (row - 60) + 9));
                         }};
    EXPECT_TRUE(expect_right({tied, Entrywise{63, [](int i, int j) { return Number(i == j && i < 60); }}, 0.0})
                    .proved_complete);
}

TEST_F(ShiftedInverse, IsNotSpoiltByAPenaltyRow) {
    const Question question{chain(60, 1e30), {}, 0.0, 3};
    const EigenSolution found = answer(question, pencil_of(question));
    EXPECT_TRUE(found.converged && found.proved_complete);
    for (int j = 0; j < 3; ++j)
        EXPECT_NEAR(found.values[j].real(), 2 - 2 * std::cos((j + 1) * std::numbers::pi / 60), 1e-12);
}

TEST_F(ShiftedInverse, DoesNotCallValuesConvergedThatATieHides) {
    const auto tied = [](double penalty) {
        const Entrywise a{60, [penalty, loose = chain(60, 0)](int i, int j) {
                              const bool in_tie = (i == 10 || i == 40) && (j == 10 || j == 40);
                              return loose.entry(i, j) + (!in_tie ? 0 : i == j ? penalty : -penalty);
                          }};
        const Question question{a, masses(60, 0.3), 0.0, 3};
        return answer(question, pencil_of(question));
    };
    EXPECT_TRUE(tied(1e6).converged);
    EXPECT_FALSE(tied(1e14).converged);
}

TEST_F(ShiftedInverse, GivesConjugatePairsAndTheirConditions) {
    const Question question{graded(50, 1, false, false), masses(50, 0.3), 0.1, 5};
    expect_conditions(dense_pairs(question.a, *question.m), expect_right(question));
}

TEST_F(ShiftedInverse, GivesTheLoadsOfAnIndefiniteMass) {
    const auto coupled = [](double diagonal) {
        return Entrywise{50, [=](int i, int j) { return Number(i == j ? diagonal : std::abs(i - j) == 1 ? 1 : 0); }};
    };
    expect_right({chain(50, 0), coupled(-0.5), 0.0, 3});
    const Question hidden{chain(50, 0), coupled(1.996), -2e4, 1};
    const EigenSolution found = answer(hidden, pencil_of(hidden));
    EXPECT_TRUE(found.converged);
    EXPECT_THAT(found.notes, Contains(HasSubstr("indefinite")));
    const std::vector<Number> values = dense_pairs(hidden.a, *hidden.m).values;
    EXPECT_NEAR(found.values[0].real(), std::ranges::min(values, {}, [](Number z) { return std::abs(z + 2e4); }).real(),
                1e-3);
}

TEST_F(ShiftedInverse, TakesAComplexShift) {
    const Question real{graded(50, 1, false, false), {}, Number(0.5, -1), 3};
    expect_conditions(dense_pairs(real.a), expect_right(real));
    expect_right<ComplexDouble>({graded(50, 1, true, false), masses(50), Number(0.2, 0.3), 3});
    expect_right<ComplexDouble>({graded(50, 1, true, true), masses(50), Number(0.2, 0.3), 3});
}

/// Seen from so far, the nearest values are those that reach furthest towards the shift.
template <class T = double>
void expect_outermost(const Question& question) {
    SCOPED_TRACE(*question.shift);
    const EigenSolution found = answer(question, pencil_of<T>(question));
    EXPECT_TRUE(found.converged) << found.diagnosis;
    EXPECT_EQ(std::ssize(found.values), question.count);
    const auto reach = [&](Number z) { return (z * std::conj(*question.shift)).real() / std::abs(*question.shift); };
    std::vector<Number> expected = dense_pairs(question.a, question.m.value_or(identity(question.a.n))).values;
    std::ranges::sort(expected, std::greater{}, reach);
    for (int j = 0; j < std::ssize(found.values); ++j)
        EXPECT_NEAR(reach(found.values[j]), reach(expected[j]), 1e-6) << j;
}

TEST_F(ShiftedInverse, RanksTheValuesFromAShiftFarBeyondThem) {
    for (const double shift : {4e9, -4e12, 1e18}) expect_outermost({chain(70, 0), masses(70), shift, 3});
    expect_outermost({convection(50, 0.01), {}, 1e18, 2});
    expect_outermost<ComplexDouble>({graded(50, 1, true, false), {}, Number(1e9, -3e9), 2});
}

TEST_F(ShiftedInverse, GivesNoValueThatRoundingHasMoved) {
    for (const double peclet : {0.1, 0.3, 0.6, 0.9}) {
        const Question question{convection(80, peclet), {}, 1.9, 2};
        const EigenSolution found = answer(question, pencil_of(question));
        EXPECT_TRUE(found.converged || peclet > 0.1);
        std::vector<double> exact(80);
        for (int k = 0; k < 80; ++k)
            exact[k] = 2 + 2 * std::sqrt(1 - peclet * peclet) * std::cos((k + 1) * std::numbers::pi / 81);
        std::ranges::sort(exact, {}, [](double value) { return std::fabs(value - 1.9); });
        for (int j = 0; j < 2 && found.converged; ++j) EXPECT_LE(std::abs(found.values[j] - exact[j]), 1e-5) << peclet;
    }
}

TEST_F(ShiftedInverse, SolvesByIterationWhereItMayNotFactor) {
    const EigenSolution found =
        expect_right({chains(2, 12, true), {}, 0.0, 3, Which::largest_magnitude, {{"direct", "never"}}});
    EXPECT_THAT(found.notes, Contains(HasSubstr("inner solves")));
    EXPECT_FALSE(found.proved_complete);
}

TEST_F(ShiftedInverse, FactorsASmallOperator) {
    const System<double> sparse = distribute<double>(chain(50, 0));
    const auto apply = [&](std::span<const double> x, std::span<double> y, CudaStream) {
        sparse.matrix().apply(x.data(), y.data());
    };
    const Pencil<double> pencil{System<double>(
        std::make_unique<CallbackMatrix<double>>(context(), LinearOperator<double>{sparse.user_rows(), apply}, "A"))};
    const Entrywise stored{
        50, [&](int i, int j) { return std::ldexp(1.0, -sparse.matrix().exponent()) * chain(50, 0).entry(i, j); }};
    EXPECT_TRUE(expect_right({stored, {}, 0.7}, pencil).proved_complete);
}

TEST_F(ShiftedInverse, InvertsTheMassForTheOutsideOfTheSpectrum) {
    expect_right({graded(50, 0.01, false, false), masses(50, 0.3), {}, 3});
    const Entrywise lumped{50, [](int i, int j) { return Number(i == j && i % 5 == 0); }};
    EXPECT_THAT(
        [&] {
            expect_right({convection(50, 0.1), lumped});
        },
        testing::ThrowsMessage<InputError>(HasSubstr("--shift")));
}

TEST_F(ShiftedInverse, GivesItsBestPairsWhenItIsStopped) {
    const Question question{chain(200, 0), {}, 0.0};
    int calls = 0;
    const EigenSolution found = answer<double>(
        question, pencil_of(question),
        {.count = 0, .which = {}, .observer = [&](const Status&) { ++calls; }, .stop = [&] { return calls == 2; }});
    EXPECT_EQ(found.reason, "stopped");
    EXPECT_GT(found.relative_residual, 1e-8);
    EXPECT_NEAR(found.values.at(0).real(), 2 - 2 * std::cos(std::numbers::pi / 201), 1e-6);
}

TEST_F(ShiftedInverse, RefusesAPairWithACommonNullVector) {
    const Question question{diagonal({1, 0, 2, 3}), diagonal({1, 0, 1, 1}), 0.5, 1};
    EXPECT_THAT([&] { answer(question, pencil_of(question)); },
                testing::ThrowsMessage<InputError>(HasSubstr("singular for every")));
}

TEST_F(ShiftedInverse, InertiaShowsAValueThatWasLeftOut) {
    const Pencil<double> pencil(distribute<double>(diagonal({1, 0.5, 0.5, 0.25, 0.75, 0.125})));
    const Settings settings{Options{}};
    const EigenRequest<double> request{3, Which::largest_magnitude};
    SpectralTransform<double> transform(pencil, settings, request);
    const double unit = std::ldexp(1.0, -pencil.exponent());
    transform.place_pole(0.45 * unit);
    InertiaProof<double> proof(transform, request.which, {0.45 * unit, 0, 1, 1e-8});
    EXPECT_EQ(proof.missed(std::vector<ComplexDouble>{0.5 * unit, 0.25 * unit, 0.75 * unit}), 1);
    EXPECT_EQ(proof.missed(std::vector<ComplexDouble>{0.5 * unit, 0.5 * unit, 0.25 * unit}), 0);
}

TEST_F(ShiftedInverse, CountsTheValuesBelowAShiftUnlessItIsOne) {
    const Question question{graded(60, 1, false, true), masses(60)};
    const Pencil<double> pencil = pencil_of(question);
    const std::vector<Number> values = dense_pairs(question.a, *question.m).values;
    for (const char* library : {"auto", has_cudss(context()) ? "cudss" : "mumps"}) {
        for (const char* ranks : {"first", "all"}) {
            const Settings settings(Options{{"lu.library", library}, {"lu.ranks", ranks}});
            const auto count = [&](double shift) {
                return count_below(pencil, settings, std::ldexp(shift, -pencil.exponent()), {});
            };
            EXPECT_EQ(count(0.3), std::ranges::count_if(values, [](Number z) { return z.real() < 0.3; }))
                << library << ranks;
            EXPECT_EQ(count(values[30].real()), std::nullopt) << library << ranks;
        }
    }
}

}  // namespace
}  // namespace krylith::test
