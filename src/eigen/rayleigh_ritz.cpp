#include "eigen/rayleigh_ritz.hpp"

#include <algorithm>
#include <complex>
#include <optional>

#include "core/errors.hpp"
#include "device/cpu/blas_threads.hpp"
#include "eigen/lapack.hpp"

namespace krylith {
namespace {

/// A combination of unit vectors whose square is below this would magnify the rounding of their products too much.
constexpr double dependent = 1e-9;
/// Beyond the rounding that it lets pass, as parts of the largest eigenvalue of a Gram matrix.
constexpr double clearly_negative = -1e-4;
constexpr double massless = 1e-14;

/// zᴴ g z
template <class T>
SmallMatrix<T> congruent(const SmallMatrix<T>& g, const SmallMatrix<T>& z) {
    return product(z, product(g, z), true);
}

template <class T>
SmallMatrix<T> columns_of(const SmallMatrix<T>& a, int first, int end) {
    SmallMatrix<T> part(a.rows, end - first);
    std::copy_n(a.entries.begin() + Index{first} * a.rows, part.entries.size(), part.entries.begin());
    return part;
}

/// Replaces a Hermitian matrix by its eigenvectors, and gives the eigenvalues, the largest first.
template <class T>
std::vector<double> diagonalise(SmallMatrix<T>& a) {
    const int n = a.rows;
    std::vector<double> values(n);
    if (n == 0) return values;
    for (T& entry : a.entries) entry = -entry;
    if constexpr (is_complex<T>) {
        check_lapack(LAPACKE_zheevd(LAPACK_COL_MAJOR, 'V', 'L', n, standard(a.entries.data()), n, values.data()), n);
    } else {
        check_lapack(LAPACKE_dsyevd(LAPACK_COL_MAJOR, 'V', 'L', n, a.entries.data(), n, values.data()), n);
    }
    for (double& value : values) value = -value;
    return values;
}

/// By Householder's reflections, which mind neither short columns nor dependent ones.
template <class T>
void orthonormalise(SmallMatrix<T>& a) {
    std::vector<T> factors(a.columns);
    if constexpr (is_complex<T>) {
        auto* entries = standard(a.entries.data());
        check_lapack(LAPACKE_zgeqrf(LAPACK_COL_MAJOR, a.rows, a.columns, entries, a.rows, standard(factors.data())),
                     a.rows);
        LAPACKE_zungqr(LAPACK_COL_MAJOR, a.rows, a.columns, a.columns, entries, a.rows, standard(factors.data()));
    } else {
        check_lapack(LAPACKE_dgeqrf(LAPACK_COL_MAJOR, a.rows, a.columns, a.entries.data(), a.rows, factors.data()),
                     a.rows);
        LAPACKE_dorgqr(LAPACK_COL_MAJOR, a.rows, a.columns, a.columns, a.entries.data(), a.rows, factors.data());
    }
}

/// Combinations that are orthonormal under a Gram matrix, by SVQB (Stathopoulos and Wu, 2002). Nothing if it is
/// indefinite.
template <class T>
std::optional<SmallMatrix<T>> orthonormal_under(SmallMatrix<T> gram) {
    const int n = gram.rows;
    std::vector<double> scales(n);
    for (int i = 0; i < n; ++i) {
        if (real(gram(i, i)) < 0) return {};
        scales[i] = real(gram(i, i)) > 0 ? 1 / std::sqrt(real(gram(i, i))) : 0;
    }
    for (int j = 0; j < n; ++j) {
        for (int i = 0; i < n; ++i) gram(i, j) = gram(i, j) * scales[i] * scales[j];
    }
    const std::vector<double> values = diagonalise(gram);
    if (n > 0 && values.back() < clearly_negative * values.front()) return {};
    int kept = 0;
    for (; kept < n && values[kept] > dependent; ++kept) {
        for (int i = 0; i < n; ++i) gram(i, kept) = gram(i, kept) * (scales[i] / std::sqrt(values[kept]));
    }
    return columns_of(gram, 0, kept);
}

/// What the moving Ritz vectors have gained beyond the earlier ones, within the span of the `others`.
template <class T>
SmallMatrix<T> search_directions(const SmallMatrix<T>& gram, const SmallMatrix<T>& ritz, const SmallMatrix<T>& others,
                                 const RitzTask& task) {
    const auto moving = std::ranges::count_if(task.moving, [&](int j) { return j < ritz.columns; });
    SmallMatrix<T> gains(gram.rows, std::min(static_cast<int>(moving), others.columns));
    if (gains.columns == 0) return gains;
    for (int k = 0; k < gains.columns; ++k) {
        for (int i = task.earlier; i < gram.rows; ++i) gains(i, k) = ritz(i, task.moving[k]);
    }
    SmallMatrix<T> weights = product(others, product(gram, gains), true);
    orthonormalise(weights);
    return product(others, weights);
}

}  // namespace

template <Scalar T>
ProjectedPencil<T> ProjectedPencil<T>::under(const SmallMatrix<T>& z) const {
    const cpu::BlasThreads serial(1);
    return {congruent(a, z), congruent(m, z)};
}

template <Scalar T>
RitzBasis<T> rayleigh_ritz(const ProjectedPencil<T>& pencil, const RitzTask& task) {
    using Fault = typename RitzBasis<T>::Fault;
    constexpr int most_shifts = 16;
    constexpr double growth = 16;
    const cpu::BlasThreads serial(1);
    const int n = pencil.order();
    RitzBasis<T> next;
    SmallMatrix<T> gram(n, n);
    std::optional<SmallMatrix<T>> orthonormal;
    double distance = task.distance;
    for (int trial = 0; !orthonormal && trial < most_shifts; ++trial, distance *= growth) {
        next.shift = task.lowest - distance;
        for (Index k = 0; k < Index{n} * n; ++k)
            gram.entries[k] = pencil.a.entries[k] - next.shift * pencil.m.entries[k];
        orthonormal = orthonormal_under(gram);
    }
    if (!orthonormal) return {orthonormal_under(pencil.m) ? Fault::unbounded : Fault::indefinite_mass};

    SmallMatrix<T> vectors = congruent(pencil.m, *orthonormal);
    const std::vector<double> inverses = diagonalise(vectors);  // 1 / (θ - shift)
    if (!inverses.empty() && inverses.back() < clearly_negative * inverses.front()) return {Fault::indefinite_mass};
    const auto finite =
        std::ranges::count_if(inverses, [&](double inverse) { return inverse > massless * inverses[0]; });
    next.ritz_vectors = std::min(task.wanted, static_cast<int>(finite));
    vectors = product(*orthonormal, vectors);
    next.weights = columns_of(vectors, 0, next.ritz_vectors);
    const SmallMatrix<T> directions =
        search_directions(gram, next.weights, columns_of(vectors, next.ritz_vectors, vectors.columns), task);
    next.weights.entries.insert(next.weights.entries.end(), directions.entries.begin(), directions.entries.end());
    next.weights.columns += directions.columns;
    return next;
}

template <Scalar T>
SmallMatrix<T> product(const SmallMatrix<T>& a, const SmallMatrix<T>& b, bool adjoint) {
    SmallMatrix<T> c(adjoint ? a.columns : a.rows, b.columns);
    if (c.entries.empty() || b.rows == 0) return c;
    if constexpr (is_complex<T>) {
        const T one = 1;
        const T zero = 0;
        cblas_zgemm(CblasColMajor, adjoint ? CblasConjTrans : CblasNoTrans, CblasNoTrans, c.rows, c.columns, b.rows,
                    &one, a.entries.data(), a.rows, b.entries.data(), b.rows, &zero, c.entries.data(), c.rows);
    } else {
        cblas_dgemm(CblasColMajor, adjoint ? CblasTrans : CblasNoTrans, CblasNoTrans, c.rows, c.columns, b.rows, 1,
                    a.entries.data(), a.rows, b.entries.data(), b.rows, 0, c.entries.data(), c.rows);
    }
    return c;
}

#define INSTANTIATE(T)                                                                   \
    template struct ProjectedPencil<T>;                                                  \
    template SmallMatrix<T> product(const SmallMatrix<T>&, const SmallMatrix<T>&, bool); \
    template RitzBasis<T> rayleigh_ritz(const ProjectedPencil<T>&, const RitzTask&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
