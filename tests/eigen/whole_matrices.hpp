#pragma once

// Small matrices that every rank can evaluate, and their eigenvalues by LAPACK.

#include <gmock/gmock.h>

#include <complex>

#include "strategy/eigen_request.hpp"
#include "support/environment.hpp"

#define lapack_complex_float std::complex<float>
#define lapack_complex_double std::complex<double>
#include <lapacke.h>

namespace krylith::test {

using Number = std::complex<double>;

/// A whole matrix, which every rank can evaluate.
struct Entrywise {
    int n;
    std::function<Number(int, int)> entry;
};

/// A diagonal that falls off fast, so that few iterations are needed, plus random entries of a given size.
inline Entrywise graded(int n, double coupling, bool complex, bool hermitian) {
    return {n, [=](int i, int j) {
                const auto random = [&](int row, int column) {
                    return Number(noise(1, row * n + column), complex ? noise(2, row * n + column) : 0);
                };
                const Number off = hermitian ? random(i, j) + std::conj(random(j, i)) : random(i, j);
                return coupling * off + (i == j ? std::pow(-0.7, i) : 0);
            }};
}

/// Real, with eigenvalues near 0.6^k exp(±i (k + 1)).
inline Entrywise rotations(int n) {
    return {n, [=](int i, int j) {
                const int k = i / 2;
                const Number z = std::polar(std::pow(0.6, k), k + 1.0);
                const double block = k != j / 2 ? 0 : i == j ? z.real() : i < j ? z.imag() : -z.imag();
                return Number(block + 1e-3 * noise(3, i * n + j));
            }};
}

inline Entrywise diagonal(const std::vector<double>& values) {
    return {static_cast<int>(values.size()), [=](int i, int j) { return Number(i == j ? values[i] : 0); }};
}

template <class T>
CsrBlock<T> own_rows(const Entrywise& a) {
    const RowPartition rows = RowPartition::even(a.n, world().size());
    CsrBlock<T> block;
    block.global_rows = block.global_columns = a.n;
    block.first_row = rows.first(world().rank());
    for (auto i = static_cast<int>(block.first_row); i < rows.end(world().rank()); ++i) {
        for (int j = 0; j < a.n; ++j) {
            const Number entry = a.entry(i, j);
            if (entry == 0.0) continue;
            block.columns.push_back(j);
            block.values.push_back(from_parts<T>(entry.real(), entry.imag()));
        }
        block.offsets.push_back(std::ssize(block.columns));
    }
    return block;
}

template <class T>
System<T> distribute(const Entrywise& a, const RowLayout& layout = {}) {
    return System<T>::from_rows(context(), own_rows<T>(a), layout);
}

struct EigenSolution : EigenReport {
    Index restarts;
    std::vector<ComplexDouble> vectors;  ///< this rank's rows
};

inline std::vector<Number> whole_vector(const EigenSolution& found, int n, int j) {
    std::vector<Number> x(n);
    const Index rows = std::ssize(found.vectors) / std::ssize(found.values);
    const Index first = world().sum_before(rows);
    for (Index i = 0; i < rows; ++i) x[first + i] = {found.vectors[i + j * rows].re, found.vectors[i + j * rows].im};
    world().sum_each(std::span(reinterpret_cast<double*>(x.data()), 2 * x.size()));
    return x;
}

/// The second difference, with `penalty` added to its first diagonal entry, as D A D⁻¹ for a D that spans `imbalance`.
inline Entrywise chain(int n, double penalty, double imbalance = 1) {
    return {n, [=](int i, int j) {
                const double plain = i == j ? 2 + (i == 0 ? penalty : 0) : std::abs(i - j) == 1 ? -1 : 0;
                return Number(plain * std::pow(imbalance, (noise(5, i) - noise(5, j)) / 2));
            }};
}

struct DensePairs {
    std::vector<Number> values;  ///< the finite ones
    std::vector<double> conditions;
};

inline DensePairs dense_pairs(const Entrywise& a, const Entrywise& m) {
    const int n = a.n;
    std::vector<Number> of_a(n * n);
    std::vector<Number> of_m(n * n);
    for (int k = 0; k < n * n; ++k) {
        of_a[k] = a.entry(k % n, k / n);
        of_m[k] = m.entry(k % n, k / n);
    }
    std::vector<Number> alpha(n);
    std::vector<Number> beta(n);
    std::vector<Number> left(n * n);
    std::vector<Number> right(n * n);
    EXPECT_EQ(LAPACKE_zggev(LAPACK_COL_MAJOR, 'V', 'V', n, of_a.data(), n, of_m.data(), n, alpha.data(), beta.data(),
                            left.data(), n, right.data(), n),
              0);
    DensePairs pairs;
    for (int j = 0; j < n; ++j) {
        if (std::abs(beta[j]) < 1e-7) continue;
        Number overlap = 0;
        double of_left = 0;
        double of_right = 0;
        for (int i = 0; i < n; ++i) {
            Number y = 0;
            for (int k = 0; k < n; ++k) y += std::conj(left[j * n + k]) * m.entry(k, i);
            overlap += y * right[j * n + i];
            of_left += std::norm(y);
            of_right += std::norm(right[j * n + i]);
        }
        pairs.values.push_back(alpha[j] / beta[j]);
        pairs.conditions.push_back(std::sqrt(of_left * of_right) / std::abs(overlap));
    }
    return pairs;
}

inline Entrywise identity(int n) { return diagonal(std::vector(n, 1.0)); }

inline DensePairs dense_pairs(const Entrywise& a) { return dense_pairs(a, identity(a.n)); }

inline void expect_conditions(const DensePairs& expected, const EigenReport& found) {
    ASSERT_EQ(found.conditions.size(), found.values.size());
    EXPECT_THAT(found.notes, testing::Not(testing::Contains(testing::HasSubstr("estimates"))));
    for (std::size_t j = 0; j < found.values.size(); ++j) {
        const auto nearest =
            std::ranges::min_element(expected.values, {}, [&](Number z) { return std::abs(z - found.values[j]); });
        EXPECT_NEAR(found.conditions[j] / expected.conditions[nearest - expected.values.begin()], 1, 1e-3) << j;
    }
}

}  // namespace krylith::test
