#include "support/systems.hpp"

#include <algorithm>
#include <complex>

#define lapack_complex_float std::complex<float>
#define lapack_complex_double std::complex<double>
#include <lapacke.h>

#include "strategy/iterative_solve.hpp"

namespace krylith::test {
namespace {

Index first_row_of(int rank, Index n) {
    const auto weight = [](int r) { return r == 1 && world().size() > 2 ? 0 : r + 2; };
    Index before = 0;
    Index total = 0;
    for (int r = 0; r < world().size(); ++r) {
        before += r < rank ? weight(r) : 0;
        total += weight(r);
    }
    return n * before / std::max<Index>(total, 1);
}

template <class T>
double length(const std::vector<T>& x) {
    double norm = 0;
    for (const T entry : x) norm = std::hypot(norm, magnitude(entry));
    return norm;
}

}  // namespace

template <class T>
TestMatrix<T> TestMatrix<T>::dense(const std::vector<std::vector<T>>& entries) {
    TestMatrix a;
    for (const std::vector<T>& row : entries) {
        Row& sparse = a.rows.emplace_back();
        for (Index j = 0; j < std::ssize(row); ++j) {
            if (row[j] != T{0}) sparse.emplace_back(j, row[j]);
        }
    }
    return a;
}

template <class T>
TestMatrix<T> TestMatrix<T>::tridiagonal(Index n, T below, T diagonal, T above) {
    TestMatrix a{std::vector<Row>(n)};
    for (Index i = 0; i < n; ++i) {
        if (i > 0) a.rows[i].emplace_back(i - 1, below);
        a.rows[i].emplace_back(i, diagonal);
        if (i + 1 < n) a.rows[i].emplace_back(i + 1, above);
    }
    return a;
}

template <class T>
TestMatrix<T> TestMatrix<T>::grid(Index edge, double shift, double wind) {
    TestMatrix a{std::vector<Row>(edge * edge)};
    const T twisted = is_complex<T> ? from_parts<T>(-0.8, 0.6) : T{-1};
    for (Index i = 0; i < a.size(); ++i) {
        if (i >= edge) a.rows[i].emplace_back(i - edge, -1 - wind);
        if (i % edge > 0) a.rows[i].emplace_back(i - 1, conjugate(twisted));
        a.rows[i].emplace_back(i, 4 + shift * (1 + 0.5 * noise(7, i)));
        if (i % edge + 1 < edge) a.rows[i].emplace_back(i + 1, twisted);
        if (i + edge < a.size()) a.rows[i].emplace_back(i + edge, -1 + wind);
    }
    return a;
}

template <class T>
TestMatrix<T> TestMatrix<T>::irregular(Index n) {
    TestMatrix a{std::vector<Row>(n)};
    Index drawn = 0;
    for (Index i = 0; i < n; ++i) {
        const Index count = i % 211 == 5 ? 2 * n : i % 97 == 3 ? 60 : static_cast<Index>(scramble(i) % 12);
        for (Index k = 0; k < count; ++k, ++drawn) {
            a.rows[i].emplace_back(scramble(drawn) % n, from_parts<T>(noise(3, drawn), noise(4, drawn)));
        }
    }
    return a;
}

template <class T>
TestMatrix<T> TestMatrix<T>::solid(Index n) {
    TestMatrix a{std::vector<Row>(n)};
    const auto is_fixed = [](Index i) { return i % 500 == 70; };
    for (Index i = 0; i < n; ++i) {
        a.rows[i].emplace_back(i, 20 + noise(i, i));
        const Index node = i / 3;
        const bool hub = node == 40;
        for (Index j = i + 1; j < std::min(n, 3 * (node + (hub ? 120 : 24))); ++j) {
            const bool linked = hub || j / 3 == node || scramble(node * 64 + j / 3) % 3 == 0;
            if (!linked || is_fixed(i) || is_fixed(j) || scramble(i * n + j) % 50 == 0) continue;
            a.rows[i].emplace_back(j, noise(i, j));
            a.rows[j].emplace_back(i, noise(i, j));
        }
    }
    return a;
}

template <class T>
TestMatrix<T> TestMatrix<T>::times(double factor) const {
    TestMatrix scaled = *this;
    for (Row& row : scaled.rows) {
        for (auto& entry : row) entry.second = entry.second * factor;
    }
    return scaled;
}

template <class T>
std::vector<T> TestMatrix<T>::multiply(const std::vector<T>& x) const {
    std::vector<T> y(size(), T{0});
    for (Index i = 0; i < size(); ++i) {
        for (const auto& [column, value] : rows[i]) y[i] += value * x[column];
    }
    return y;
}

template <class T>
std::vector<T> TestMatrix<T>::solve_directly(std::vector<T> b) const {
    const auto n = static_cast<int>(size());
    std::vector<std::complex<double>> full(size() * n);
    std::vector<std::complex<double>> x(n);
    for (Index i = 0; i < n; ++i) {
        x[i] = {real(b[i]), imaginary(b[i])};
        for (const auto& [j, value] : rows[i]) full[i + j * n] += std::complex<double>(real(value), imaginary(value));
    }
    std::vector<int> pivots(n);
    EXPECT_EQ(LAPACKE_zgesv(LAPACK_COL_MAJOR, n, 1, full.data(), n, pivots.data(), x.data(), n), 0);
    for (Index i = 0; i < n; ++i) b[i] = from_parts<T>(x[i].real(), x[i].imag());
    return b;
}

template <class T>
double TestMatrix<T>::relative_residual(const std::vector<T>& b, const std::vector<T>& x) const {
    return relative_difference(multiply(x), b);
}

template <class T>
CsrBlock<T> TestMatrix<T>::local_rows(int node_size) const {
    const auto start = [&](int rank) { return first_row_of(rank, size() / node_size) * node_size; };
    CsrBlock<T> block{size(), size(), start(world().rank()), {0}, {}, {}};
    for (Index i = block.first_row; i < start(world().rank() + 1); ++i) {
        for (const auto& [column, value] : rows[i]) {
            block.columns.push_back(column);
            block.values.push_back(value);
        }
        block.offsets.push_back(std::ssize(block.columns));
    }
    return block;
}

TestMatrix<double> free_chain(Index n) {
    auto a = TestMatrix<double>::tridiagonal(n, -1, 2, -1);
    for (const Index end : {Index{0}, n - 1}) a.rows[end].emplace_back(end, -1);
    return a;
}

template <class T>
std::vector<T> random_vector(Index n, std::uint64_t seed) {
    std::vector<T> x(n);
    for (Index i = 0; i < n; ++i) x[i] = from_parts<T>(noise(1000 + seed, i), noise(2000 + seed, i));
    return x;
}

template <class T>
std::vector<T> local_part(const std::vector<T>& whole) {
    return {whole.begin() + first_row_of(world().rank(), std::ssize(whole)),
            whole.begin() + first_row_of(world().rank() + 1, std::ssize(whole))};
}

template <class T>
std::vector<T> joined(const std::vector<T>& part) {
    std::vector<T> copies;
    for (int rank = 0; rank < world().size(); ++rank) copies.insert(copies.end(), part.begin(), part.end());
    const std::vector<Index> counts(world().size(), std::ssize(part));
    const HostArray<T> whole = world().exchange(copies.data(), counts, world().incoming_counts(counts));
    return {whole.begin(), whole.end()};
}

template <class T>
double relative_difference(const std::vector<T>& a, const std::vector<T>& b) {
    std::vector<T> difference(b.size());
    for (std::size_t i = 0; i < b.size(); ++i) difference[i] = a.at(i) - b[i];
    return length(difference) == 0 ? 0 : length(difference) / length(b);
}

template <class T>
Solution<T> solve(const TestMatrix<T>& a, const std::vector<T>& b, const Options& options, std::vector<T> guess) {
    const Settings settings(options);
    PreparedSystem<T> prepared(System<T>::from_rows(context(), a.local_rows(), {settings.partition}), settings);
    guess.resize(b.size(), T{0});
    std::vector<T> x = local_part(guess);
    const Report report = solve_iteratively(prepared, local_part(b).data(), x.data(), 1);
    x = joined(x);

    EXPECT_TRUE(std::all_of(x.begin(), x.end(), [](T entry) { return is_finite(entry); }));
    const double residual = a.relative_residual(b, x);
    const auto waives = [](const std::string& note) { return note.find("plain residual") != std::string::npos; };
    if (std::ranges::any_of(report.notes, waives)) {
        EXPECT_LE(report.equilibrated_residual, settings.rtol);
    } else if (report.converged) {
        EXPECT_LE(residual * length(b), 1.05 * std::max(settings.rtol * length(b), settings.atol));
    } else if (residual > 1e-10) {
        EXPECT_NEAR(report.relative_residual / residual, 1, 0.05);
    }
    EXPECT_LE(report.iterations, settings.max_iterations);
    EXPECT_EQ(std::ssize(report.residual_history), report.iterations + 1);
    return {report, x};
}

#define INSTANTIATE(T)                                           \
    template std::vector<T> random_vector(Index, std::uint64_t); \
    template std::vector<T> local_part(const std::vector<T>&);   \
    template std::vector<T> joined(const std::vector<T>&);       \
    template double relative_difference(const std::vector<T>&, const std::vector<T>&);
KRYLITH_FOR_ALL_SCALARS(INSTANTIATE)

#define INSTANTIATE_WIDE(T)        \
    template struct TestMatrix<T>; \
    template Solution<T> solve(const TestMatrix<T>&, const std::vector<T>&, const Options&, std::vector<T>);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE_WIDE)

}  // namespace krylith::test
