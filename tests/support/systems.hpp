#pragma once

// Small systems that every rank holds whole, so that a test can judge a distributed result by plain loops.

#include <gtest/gtest.h>

#include <krylith/report.hpp>
#include <vector>

#include "solve/system.hpp"
#include "support/environment.hpp"

namespace krylith::test {

using WideScalars = testing::Types<double, ComplexDouble>;

template <class T>
struct TestMatrix {
    using Row = std::vector<std::pair<Index, T>>;
    std::vector<Row> rows;

    static TestMatrix dense(const std::vector<std::vector<T>>& entries);
    static TestMatrix tridiagonal(Index n, T below, T diagonal, T above);
    /// A five-point stencil on a square grid whose diagonal is about 4 + shift. It is Hermitian without wind.
    static TestMatrix grid(Index edge, double shift, double wind);
    /// Unsorted rows with repeats, a few of them empty and a few very long.
    static TestMatrix irregular(Index n);
    /// Real symmetric 3 by 3 blocks between nodes that lie close, and positive definite. Some entries are missing, some
    /// unknowns are fixed, and one node has far more neighbours than the others.
    static TestMatrix solid(Index n);

    [[nodiscard]] Index size() const { return std::ssize(rows); }
    [[nodiscard]] TestMatrix times(double factor) const;
    [[nodiscard]] std::vector<T> multiply(const std::vector<T>& x) const;
    /// By LAPACK.
    [[nodiscard]] std::vector<T> solve_directly(std::vector<T> b) const;
    [[nodiscard]] double relative_residual(const std::vector<T>& b, const std::vector<T>& x) const;

    /// This rank's rows, in whole nodes. The split is uneven, and from three ranks on rank 1 has none.
    [[nodiscard]] CsrBlock<T> local_rows(int node_size = 1) const;
    [[nodiscard]] System<T> on_device() const { return System<T>::from_rows(context(), local_rows()); }
};

/// `word` is that of the option.
template <class T>
TestMatrix<T> transpose_of(const TestMatrix<T>& a, std::string_view word) {
    TestMatrix<T> result;
    result.rows.resize(a.size());
    for (Index i = 0; i < a.size(); ++i) {
        for (const auto& [j, value] : a.rows[i]) result.rows[j].emplace_back(i, word == "c" ? conjugate(value) : value);
    }
    return result;
}

/// The second difference with free ends. It is singular, and its null space is the constants.
TestMatrix<double> free_chain(Index n);

template <class T>
std::vector<T> random_vector(Index n, std::uint64_t seed);

/// This rank's part of a whole vector, and the whole from the parts.
template <class T>
std::vector<T> local_part(const std::vector<T>& whole);
template <class T>
std::vector<T> joined(const std::vector<T>& part);

/// The whole of op x, in the user's units.
template <class S>
std::vector<Wide<S>> product(Operator<S>& op, const std::vector<Wide<S>>& x, int exponent) {
    std::vector<S> part;
    for (const Wide<S> entry : local_part(x)) part.push_back(static_cast<S>(entry));
    const Buffer<S> from(context().device(), part);
    const Buffer<S> to(context().device(), from.size());
    op.apply(from.data(), to.data());
    std::vector<Wide<S>> y;
    for (const S entry : to.download()) y.push_back(times_power_of_two(widen(entry), exponent));
    return joined(y);
}

/// ‖a - b‖ / ‖b‖
template <class T>
double relative_difference(const std::vector<T>& a, const std::vector<T>& b);

template <class T>
struct Solution {
    Report report;
    std::vector<T> x;
};

/// Solves on the test's device, and expects the report to tell the truth about x.
template <class T>
Solution<T> solve(const TestMatrix<T>& a, const std::vector<T>& b, const Options& options, std::vector<T> guess = {});

}  // namespace krylith::test
