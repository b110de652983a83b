#include <gmock/gmock.h>

#include <complex>
#include <krylith/error.hpp>
#include <random>

#include "strategy/eigenpairs.hpp"
#include "support/bricks.hpp"

#define lapack_complex_float std::complex<float>
#define lapack_complex_double std::complex<double>
#include <lapacke.h>

namespace krylith::test {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::ThrowsMessage;
using RealMatrix = TestMatrix<double>;

const Options without_factors{{"direct", "never"}};

template <class T>
TestMatrix<T> diagonal(Index n, const std::function<double(Index)>& entry) {
    TestMatrix<T> made;
    for (Index i = 0; i < n; ++i) made.rows.push_back({{i, T{entry(i)}}});
    return made;
}

template <class T = double>
TestMatrix<T> identity(Index n) {
    return diagonal<T>(n, [](Index) { return 1; });
}

/// `change(i, j, entry)` gives each new entry.
template <class T, class Change>
TestMatrix<T> changed(TestMatrix<T> a, const Change& change) {
    for (Index i = 0; i < a.size(); ++i) {
        for (auto& [j, entry] : a.rows[i]) entry = change(i, j, entry);
    }
    return a;
}

/// It couples each unknown to one that the stiffness matrices here do not.
template <class T = double>
TestMatrix<T> coupled_mass(Index n) {
    TestMatrix<T> m = diagonal<T>(n, [](Index i) { return 3 + noise(5, i); });
    for (Index i = 0; i < n; ++i) {
        m.rows[i].emplace_back((i + n / 3) % n, from_parts<T>(0.4, 0.3));
        m.rows[i].emplace_back((i + n - n / 3) % n, from_parts<T>(0.4, -0.3));
    }
    return m;
}

/// By LAPACK, from M x = μ (A - σ M) x with a σ below the spectrum.
template <class T>
std::vector<double> lowest(const TestMatrix<T>& a, const TestMatrix<T>& m, int count, double sigma = -0.01) {
    const auto n = static_cast<int>(a.size());
    std::vector<T> mass(n * n, T{0});
    std::vector<T> shifted(n * n, T{0});
    for (int i = 0; i < n; ++i) {
        for (const auto& [j, entry] : m.rows[i]) mass[i + j * n] += entry;
        for (const auto& [j, entry] : a.rows[i]) shifted[i + j * n] += entry;
    }
    for (int k = 0; k < n * n; ++k) shifted[k] -= sigma * mass[k];
    std::vector<double> values(n);
    if constexpr (is_complex<T>) {
        const auto standard = [](std::vector<T>& z) { return reinterpret_cast<std::complex<double>*>(z.data()); };
        EXPECT_EQ(
            LAPACKE_zhegv(LAPACK_COL_MAJOR, 1, 'N', 'L', n, standard(mass), n, standard(shifted), n, values.data()), 0);
    } else {
        EXPECT_EQ(LAPACKE_dsygv(LAPACK_COL_MAJOR, 1, 'N', 'L', n, mass.data(), n, shifted.data(), n, values.data()), 0);
    }
    std::ranges::reverse(values);
    values.resize(count);
    for (double& value : values) value = sigma + 1 / value;
    return values;
}

template <class T>
void give_mass(Pencil<T>& pencil, const TestMatrix<T>& m) {
    const CsrBlock<T> rows = m.local_rows();
    pencil.set_mass(upload_csr<T>(context(), rows.offsets, rows.columns, rows.values.data(), rows.entries()));
}

template <class T>
Pencil<T> pencil_of(const TestMatrix<T>& a, const TestMatrix<T>& m, const RowLayout& layout = {}) {
    Pencil<T> pencil(System<T>::from_rows(context(), a.local_rows(), layout));
    give_mass(pencil, m);
    return pencil;
}

template <class T>
struct Found : EigenReport {
    std::vector<std::vector<T>> vectors;  ///< whole
};

template <class T>
Found<T> find(const Pencil<T>& pencil, const EigenRequest<T>& request, const Options& options) {
    const Eigenpairs<T> pairs = find_eigenpairs(pencil, Settings(options), request);
    const Index rows = pencil.system().user_rows();
    std::vector<T> columns(rows * pairs.report.values.size());
    pairs.download(pencil.system(), columns.data());
    Found<T> found{pairs.report, {}};
    for (Index j = 0; j < std::ssize(found.values); ++j)
        found.vectors.push_back(joined(std::vector<T>(columns.begin() + j * rows, columns.begin() + (j + 1) * rows)));
    return found;
}

template <class T>
Found<T> find_lowest(const Pencil<T>& pencil, int count, const Options& options = without_factors) {
    return find<T>(pencil, {count, Which::smallest_real}, options);
}

void expect_values(const EigenReport& found, const std::vector<double>& expected) {
    EXPECT_TRUE(found.converged) << found.diagnosis;
    ASSERT_EQ(found.values.size(), expected.size());
    const double largest = std::max(std::abs(expected.front()), std::abs(expected.back()));
    for (std::size_t j = 0; j < expected.size(); ++j)
        EXPECT_NEAR(found.values[j].real(), expected[j], 1e-9 * largest) << j;
}

/// Right values, small residuals as they are reported, and orthonormal vectors.
template <class T>
void expect_modes(const Found<T>& found, const TestMatrix<T>& a, const TestMatrix<T>& m,
                  const std::vector<double>& expected) {
    expect_values(found, expected);
    for (std::size_t j = 0; j < found.vectors.size(); ++j) {
        const std::vector<T> ax = a.multiply(found.vectors[j]);
        const std::vector<T> mx = m.multiply(found.vectors[j]);
        double residual = 0;
        double mass = 0;
        for (Index i = 0; i < a.size(); ++i) {
            residual = std::hypot(residual, magnitude(ax[i] - found.values[j].real() * mx[i]));
            mass = std::hypot(mass, magnitude(mx[i]));
        }
        const double force = mass * std::max(std::abs(expected.front()), std::abs(expected.back()));
        EXPECT_LE(residual, 1e-7 * force) << j;
        EXPECT_NEAR(found.residuals[j], residual, 1e-11 * force) << j;
        for (std::size_t k = 0; k <= j; ++k) {
            T product = 0;
            for (Index i = 0; i < a.size(); ++i) product += conjugate(found.vectors[k][i]) * mx[i];
            EXPECT_LE(magnitude(product - T{k == j ? 1.0 : 0.0}), 1e-10) << j << " " << k;
        }
    }
}

template <class T>
class ModesOf : public testing::Test {};
TYPED_TEST_SUITE(ModesOf, WideScalars);

TYPED_TEST(ModesOf, APairWhoseMassHasAnotherPatternComeFromLobpcgOnAnyPartition) {
    const auto a = TestMatrix<TypeParam>::grid(15, 0.5, 0).times(3e9);
    const auto m = coupled_mass<TypeParam>(a.size()).times(7e-3);
    std::vector<int> owners(a.local_rows().rows());
    for (std::size_t i = 0; i < owners.size(); ++i) owners[i] = static_cast<int>(i / 7 % world().size());
    const auto found = find_lowest(pencil_of(a, m, {.owners = owners}), 5);
    expect_modes(found, a, m, lowest(a, m, 5));
    EXPECT_EQ(found.method, "lobpcg");
    EXPECT_FALSE(found.proved_complete);
}

TYPED_TEST(ModesOf, ATinyPairComeFromLapackUpToTheLast) {
    const auto a = TestMatrix<TypeParam>::grid(3, 0.5, 0);
    const auto m = coupled_mass<TypeParam>(a.size());
    const auto found = find_lowest(pencil_of(a, m), 9);
    expect_modes(found, a, m, lowest(a, m, 9));
    EXPECT_EQ(found.method, "dense");
}

TEST(Modes, AMassFollowsTheRowsOfAMatrixThatIsStoredInAnotherOrder) {
    const Index n = world().size() * least_rows_to_reorder;
    std::vector<Index> rows(n);
    std::iota(rows.begin(), rows.end(), 0);
    for (auto part = rows.begin(); part != rows.end(); part += least_rows_to_reorder)
        std::shuffle(part, part + least_rows_to_reorder, std::mt19937(1));
    const auto scattered = [&](Index place) { return rows[(place + n) % n]; };
    RealMatrix a = identity(n);
    for (Index place = 0; place < n; ++place) {
        for (const Index step : {-30, -1, 1, 30}) a.rows[scattered(place)].emplace_back(scattered(place + step), 0.1);
    }
    const RealMatrix m = coupled_mass(n);
    const Pencil<double> pencil = pencil_of(a, m, {.block_size = 1});
    EXPECT_FALSE(pencil.system().keeps_order());
    const std::vector<double> x = random_vector<double>(n, 1);
    std::vector<double> y = local_part(x);
    const Vectors<double> stored(context().device(), pencil.a().rows(), 2);
    pencil.system().upload(y.data(), stored.column(0));
    pencil.mass()->apply(stored.column(0), stored.column(1));
    pencil.system().download(stored.column(1), y.data());
    EXPECT_LE(relative_difference(joined(y), m.times(std::ldexp(1, -pencil.mass_exponent())).multiply(x)), 1e-14);
}

TEST(Modes, AFreeBodyHasItsZeroModesAndItsRepeatedOnes) {
    const RealMatrix a = Bricks({3, 3, 3}, 1).a;
    const RealMatrix m = identity(a.size()).times(2);
    const std::vector<double> expected = lowest(a, m, 11);
    for (const char* name : {"solid", "jacobi"})
        expect_modes(find_lowest(pencil_of(a, m), 11, {{"precond", name}}), a, m, expected);
    const auto by_factors = find_lowest(pencil_of(a, m), 11, {{"precond", "lu"}});
    expect_modes(by_factors, a, m, expected);
    EXPECT_TRUE(by_factors.proved_complete);
}

TEST(Modes, ABodyOnRollersHasZeroModesThoughTheConstantIsNone) {
    const Bricks body({14, 8}, 1);
    const RealMatrix a = body.part(body.rows_where([&](Index row) { return row % 2 == 0 || body.place(row, 1) > 0; }));
    const RealMatrix m = coupled_mass(a.size());
    for (const char* name : {"amg", "lu"})
        expect_modes(find_lowest(pencil_of(a, m), 4, {{"precond", name}}), a, m, lowest(a, m, 4));
}

TEST(Modes, UnknownsWithoutMassFollowTheOthers) {
    const RealMatrix a = RealMatrix::grid(14, 0, 0);
    for (const Index spacing : {2, 40}) {
        const RealMatrix m = diagonal<double>(a.size(), [&](Index i) { return i % spacing == 0 ? 2 : 0; });
        expect_modes(find_lowest(pencil_of(a, m), 5), a, m, lowest(a, m, 5));
    }
}

TEST(Modes, NoMoreAreFoundThanAreFinite) {
    const RealMatrix a = RealMatrix::grid(14, 0, 0);
    RealMatrix m = diagonal<double>(a.size(), [](Index i) { return i < 4 ? 1 : 0; });
    EXPECT_THAT([&] { find_lowest(pencil_of(a, m), 5); },
                ThrowsMessage<InputError>(HasSubstr("only 4 unknowns have mass")));
    m.rows[0].emplace_back(1, 1);
    m.rows[1].emplace_back(0, 1);
    expect_modes(find_lowest(pencil_of(a, m), 3), a, m, lowest(a, m, 3));
    EXPECT_THAT([&] { find_lowest(pencil_of(a, m), 4); },
                ThrowsMessage<InputError>(HasSubstr("only 3 eigenvalues are finite")));
}

TEST(Modes, BoundaryRowsOfEveryKindGiveThePhysicalOnes) {
    Bricks body({12, 7}, 1);
    body.a = body.a.times(2e11);
    const std::vector<Index> free = body.off_the_wall();
    Bricks mass = body;
    mass.a = coupled_mass(body.a.size());
    const std::vector<double> expected = lowest(body.part(free), mass.part(free), 3);
    const auto is_fixed = [&](Index i) { return !std::ranges::binary_search(free, i); };
    const auto penalised = [&](const RealMatrix& a) {
        return changed(a, [&](Index i, Index j, double entry) { return i == j && is_fixed(i) ? 1e30 : entry; });
    };
    const RealMatrix massless =
        changed(mass.a, [&](Index i, Index j, double entry) { return is_fixed(i) || is_fixed(j) ? 0 : entry; });
    for (const auto& [a, m] : {std::pair{body.fixed_but(free), massless},
                               {body.fixed_but(free), mass.fixed_but(free)},
                               {body.fixed_but(free), mass.a},
                               {body.fixed_but(free).times(0.37), mass.fixed_but(free).times(0.37 * 1.000000000001)},
                               {body.fixed_but(free, true), mass.fixed_but(free, true)},
                               {penalised(body.a), penalised(mass.a).times(1 + 1e-12)},
                               {changed(body.fixed_but(free),
                                        [&](Index i, Index, double entry) {
                                            return is_fixed(i) ? 1e3 + 1.0 * static_cast<double>(i) : entry;
                                        }),
                                mass.fixed_but(free)}}) {
        const auto found = find_lowest(pencil_of(a, m), 3);
        expect_values(found, expected);
        EXPECT_THAT(found.notes, Contains(HasSubstr("16 rows only fix their unknowns")));
        for (const std::vector<double>& mode : found.vectors) EXPECT_EQ(mode[0], 0);
    }
    RealMatrix unused = body.fixed_but(free);
    for (Index i = 0; i < unused.size(); ++i) unused.rows[i].resize(is_fixed(i) ? 0 : unused.rows[i].size());
    expect_values(find_lowest(pencil_of(unused, massless), 3), expected);
    expect_modes(find_lowest(pencil_of(penalised(body.a), mass.a), 3), penalised(body.a), mass.a, expected);
}

TEST(Modes, WithoutAMassTheRowsOfTheIdentityKeepTheirEigenvalues) {
    Bricks body({40, 1}, 1);
    body.a = body.a.times(2e11);
    const RealMatrix a = body.fixed_but(body.off_the_wall());
    const auto found = find_lowest(Pencil(a.on_device()), 6);
    EXPECT_TRUE(found.converged);
    EXPECT_THAT(found.notes, Contains(HasSubstr("4 rows of the identity")));
    const std::vector<double> bending = lowest(body.part(body.off_the_wall()), identity(a.size() - 4), 2);
    for (int j = 0; j < 6; ++j) EXPECT_NEAR(found.values[j].real() / (j < 4 ? 1 : bending[j - 4]), 1, 1e-7);
}

TEST(Modes, AnOscillatorThatTouchesNothingIsNoBoundaryCondition) {
    RealMatrix a = RealMatrix::grid(6, 0, 0);
    a.rows.push_back({{a.size(), 1}});
    const RealMatrix m = diagonal<double>(a.size(), [&](Index i) { return i + 1 < a.size() ? 1 : 50; });
    expect_modes(find_lowest(pencil_of(a, m), 2), a, m, lowest(a, m, 2));
}

TEST(Modes, UnitsChangeNeitherTheValuesNorTheVerdict) {
    const RealMatrix a = RealMatrix::grid(14, 0, 0);
    const RealMatrix m = coupled_mass(a.size());
    const auto in_units = [](const RealMatrix& given, double factor) {
        const auto unit = [](Index i) { return std::pow(10, 12 * noise(9, i)); };
        return changed(given, [&](Index i, Index j, double entry) { return unit(i) * unit(j) * entry * factor; });
    };
    const Options early{{"precond", "jacobi"}, {"max-iterations", "12"}};
    const auto plain = find_lowest(pencil_of(a, m), 3, early);
    const auto scaled = find_lowest(pencil_of(in_units(a, 1e-60), in_units(m, 1e40)), 3, early);
    EXPECT_EQ(scaled.reason, "iteration_limit");
    EXPECT_NEAR(scaled.relative_residual / plain.relative_residual, 1, 1e-3);
    std::vector<double> expected = lowest(a, m, 3);
    for (double& value : expected) value *= 1e-100;
    expect_values(find_lowest(pencil_of(in_units(a, 1e-60), in_units(m, 1e40)), 3), expected);
}

TEST(Modes, ManyLeaveTheWindowInGroupsWithAllTheirCopies) {
    RealMatrix a;
    const RealMatrix chain = RealMatrix::tridiagonal(7, -1, 2, -1);
    for (Index i = 0; i < 35 * chain.size(); ++i) {
        a.rows.push_back(chain.rows[i % 7]);
        for (auto& entry : a.rows.back()) entry.first += i / 7 * 7;
    }
    const RealMatrix m = identity(a.size()).times(3);
    const auto found = find_lowest(pencil_of(a, m), 60);
    expect_modes(found, a, m, lowest(a, m, 60));
    EXPECT_EQ(found.method, "lobpcg");
}

TEST(Modes, AnIndefiniteMatrixWithAPositiveDiagonalIsNotMistaken) {
    const RealMatrix grid = RealMatrix::grid(16, 0, 0);
    const RealMatrix m = identity(grid.size());
    const auto well = [](Index i) { return std::abs(i % 16 - 8) < 2 && std::abs(i / 16 - 8) < 2 ? 1.5 : 0; };
    const RealMatrix a =
        changed(grid, [&](Index i, Index j, double entry) { return i == j ? entry - well(i) : entry; });
    std::vector<double> expected = lowest(a, m, 4, -2);
    EXPECT_LT(expected[0], -expected[2]);
    for (const char* name : {"amg", "lu"})
        expect_modes(find_lowest(pencil_of(a, m), 4, {{"precond", name}}), a, m, expected);
    std::ranges::sort(expected, {}, [](double value) { return std::abs(value); });
    expect_values(find<double>(pencil_of(a, m), {1, Which::smallest_magnitude}, {}), {expected[0]});
}

TEST(Modes, ANegativeDefinitePairHasThemAtItsUpperEnd) {
    const RealMatrix a = RealMatrix::grid(14, 0, 0);
    const RealMatrix m = coupled_mass(a.size());
    std::vector<double> expected = lowest(a, m, 3);
    for (double& value : expected) value = -value;
    for (const Which which : {Which::largest_real, Which::smallest_magnitude}) {
        const auto found = find<double>(pencil_of(a.times(-1), m), {3, which}, {{"precond", "lu"}});
        expect_modes(found, a.times(-1), m, expected);
        EXPECT_TRUE(found.proved_complete);
    }
}

TEST(Modes, StartVectorsSaveStepsAndHideNothing) {
    const RealMatrix a = RealMatrix::grid(14, 0, 0);
    const Pencil<double> pencil = pencil_of(a, coupled_mass(a.size()));
    const auto cold = find_lowest(pencil, 8);
    const auto from = [&](int first) {
        std::vector<double> start;
        for (int j = first; j < 8; ++j) std::ranges::copy(local_part(cold.vectors[j]), std::back_inserter(start));
        const auto warm = find<double>(
            pencil, {.count = 3, .which = Which::smallest_real, .start = {start.data(), 8 - first}}, without_factors);
        expect_values(warm, lowest(a, coupled_mass(a.size()), 3));
        return warm.iterations;
    };
    EXPECT_LT(2 * from(0), from(1));
}

TEST(Modes, AStopGivesTheBestPairsSoFar) {
    const RealMatrix a = RealMatrix::grid(14, 0, 0);
    std::vector<Status> seen;
    const EigenRequest<double> request{.count = 3,
                                       .which = Which::smallest_real,
                                       .observer = [&](const Status& status) { seen.push_back(status); },
                                       .stop = [&] { return seen.size() == 4; }};
    const auto found = find(pencil_of(a, identity(a.size())), request, {{"precond", "jacobi"}});
    EXPECT_EQ(found.reason, "stopped");
    EXPECT_EQ(found.iterations, 4);
    ASSERT_EQ(found.values.size(), 3);
    EXPECT_GT(found.values[0].real(), lowest(a, identity(a.size()), 1)[0]);
    EXPECT_NEAR(found.relative_residual / seen.back().relative_residual, 1, 1e-6);
    EXPECT_EQ(seen.back().method, "lobpcg");
}

TEST(Pencil, RefusesAMassOfAnotherSizeOrWithoutEntries) {
    Pencil<double> pencil(RealMatrix::grid(4, 0, 0).on_device());
    EXPECT_THAT([&] { give_mass(pencil, identity(15)); },
                ThrowsMessage<InputError>(HasSubstr("has 15 rows, but the matrix has 16")));
    EXPECT_THAT([&] { give_mass(pencil, identity(16).times(0)); },
                ThrowsMessage<InputError>(HasSubstr("the mass matrix is zero")));
    EXPECT_EQ(pencil.mass(), nullptr);
}

TEST(Pencil, IsNotHermitianWithAMassThatIsUnsymmetricOrIndefinite) {
    const RealMatrix a = RealMatrix::grid(8, 0, 0);
    using Mass = Pencil<double>::Mass;
    EXPECT_EQ(pencil_of(a, RealMatrix::tridiagonal(64, 1, 4, 0.5)).mass_kind(), Mass::not_hermitian);
    EXPECT_EQ(pencil_of(a, RealMatrix::tridiagonal(64, 1, 1.8, 1)).mass_kind(), Mass::indefinite);
    EXPECT_EQ(pencil_of(a, RealMatrix::tridiagonal(64, 1, 2, 1)).mass_kind(), Mass::definite);
}

}  // namespace
}  // namespace krylith::test
