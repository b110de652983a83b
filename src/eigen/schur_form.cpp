#include "eigen/schur_form.hpp"

#include <algorithm>
#include <complex>
#include <numeric>

#include "comm/mpi_call.hpp"
#include "core/errors.hpp"
#include "device/cpu/blas_threads.hpp"
#include "eigen/lapack.hpp"

namespace krylith {
namespace {

constexpr int layout = LAPACK_COL_MAJOR;

/// Replaces a Hermitian matrix by its eigenvectors.
template <class T>
std::vector<double> diagonalise(T* a, int n) {
    std::vector<double> values(n);
    if constexpr (is_complex<T>) {
        check_lapack(LAPACKE_zheev(layout, 'V', 'L', n, standard(a), n, values.data()), n);
    } else {
        check_lapack(LAPACKE_dsyev(layout, 'V', 'L', n, a, n, values.data()), n);
    }
    return values;
}

template <class T>
void triangularise(T* s, T* q, int n) {
    int selected = 0;
    std::vector<T> values(2 * n);
    if constexpr (is_complex<T>) {
        check_lapack(LAPACKE_zgees(layout, 'V', 'N', nullptr, n, standard(s), n, &selected, standard(values.data()),
                                   standard(q), n),
                     n);
    } else {
        check_lapack(LAPACKE_dgees(layout, 'V', 'N', nullptr, n, s, n, &selected, values.data(), &values[n], q, n), n);
    }
}

/// Moves a diagonal block up. LAPACK stops short, with a valid form, at blocks too close to be told apart.
template <class T>
void move_block(T* s, T* q, int n, int from, int to) {
    int first = from + 1;
    int last = to + 1;
    if constexpr (is_complex<T>) {
        LAPACKE_ztrexc_work(layout, 'V', n, standard(s), n, standard(q), n, first, last);
    } else {
        std::vector<double> work(n);
        LAPACKE_dtrexc_work(layout, 'V', n, s, n, q, n, &first, &last, work.data());
    }
}

/// The larger comes first. Magnitude breaks ties, which are the rule among the imaginary parts of real eigenvalues.
template <class T>
std::pair<double, double> standing(Which which, ComplexDouble value, ComplexDouble offset) {
    value = shifted_further(value, offset);
    return {merit(which, value, !is_complex<T>), magnitude(value)};
}

template <class Number>
void from_first_rank(const Communicator& ranks, const std::function<void()>& compute, std::vector<Number>& result) {
    ranks.agree([&] {
        const cpu::BlasThreads small_work(1);
        if (ranks.rank() == 0) compute();
    });
    wait_in("a broadcast", MPI_Bcast, result.data(), static_cast<int>(result.size() * sizeof(Number)), MPI_BYTE, 0,
            ranks.handle());
}

}  // namespace

double merit(Which which, ComplexDouble value, bool real_matrix) {
    const double height = real_matrix ? std::fabs(value.im) : value.im;
    switch (which) {
        case Which::largest_magnitude:
            return magnitude(value);
        case Which::smallest_magnitude:
            return -magnitude(value);
        case Which::largest_real:
            return value.re;
        case Which::smallest_real:
            return -value.re;
        case Which::largest_imaginary:
            return height;
        case Which::smallest_imaginary:
            break;
    }
    return -height;
}

ComplexDouble shifted_further(ComplexDouble value, ComplexDouble offset) {
    if (offset == 0.0) return value;
    const ComplexDouble divisor = 1.0 - offset * value;
    return value / (divisor == 0.0 ? ComplexDouble{epsilon<double> / 4} : divisor);
}

template <Scalar T>
void SchurForm<T>::compute(const Communicator& ranks, Block<T> h, bool hermitian, Which which, ComplexDouble offset) {
    from_first_rank(
        ranks, [&] { decompose(h, hermitian, which, offset); }, entries_);
}

template <Scalar T>
void SchurForm<T>::decompose(Block<T> h, bool hermitian, Which which, ComplexDouble offset) {
    const int m = order_;
    std::ranges::fill(entries_, T{0});
    const Block<T> all{entries_.data(), m, 2 * m + width_, m};
    const Block<T> vectors = all.part(0, m);
    const Block<T> triangle = all.part(m, m);
    for (int j = 0; j < m; ++j) std::copy_n(h.column(j), m, triangle.column(j));

    if (hermitian) {
        const std::vector<double> values = diagonalise(triangle.data, m);
        std::vector<int> ranked(m);
        std::iota(ranked.begin(), ranked.end(), 0);
        std::ranges::stable_sort(ranked, std::greater{}, [&](int j) { return standing<T>(which, values[j], offset); });
        for (int j = 0; j < m; ++j) std::copy_n(triangle.column(ranked[j]), m, vectors.column(j));
        std::fill_n(triangle.data, m * m, T{0});
        for (int j = 0; j < m; ++j) triangle(j, j) = values[ranked[j]];
    } else {
        triangularise(triangle.data, vectors.data, m);
        sort(which, offset);
    }
    for (int k = 0; k < width_; ++k) {
        for (int j = 0; j < m; ++j) {
            for (int i = 0; i < m; ++i) all(j, 2 * m + k) += h(m + k, i) * vectors(i, j);
        }
    }
}

template <Scalar T>
void SchurForm<T>::sort(Which which, ComplexDouble offset) {
    for (int place = 0; place < order_; place = whole(place + 1)) {
        int best = place;
        for (int other = whole(place + 1); other < order_; other = whole(other + 1)) {
            if (standing<T>(which, value(other), offset) > standing<T>(which, value(best), offset)) best = other;
        }
        if (best != place) move_block(&entries_[order_ * order_], entries_.data(), order_, best, place);
    }
}

template <Scalar T>
ComplexDouble SchurForm<T>::value(int position) const {
    const T diagonal = s(position, position);
    const int partner = splits_pair(position) ? position - 1 : splits_pair(position + 1) ? position + 1 : position;
    if (partner == position) return {real(diagonal), imaginary(diagonal)};
    // LAPACK leaves a block with equal entries on its diagonal, and entries of opposite sign off it.
    const double height = std::sqrt(magnitude(s(position, partner))) * std::sqrt(magnitude(s(partner, position)));
    return {real(diagonal), partner > position ? height : -height};
}

template <Scalar T>
std::vector<ComplexDouble> SchurForm<T>::values(int count) const {
    std::vector<ComplexDouble> first(count);
    for (int j = 0; j < count; ++j) first[j] = value(j);
    return first;
}

template <Scalar T>
int SchurForm<T>::columns_to_keep(int count, int needed) const {
    const int kept = std::max(needed, (count + order_) / 2);
    return whole(kept) < order_ ? whole(kept) : kept - 1;
}

template <Scalar T>
void SchurForm<T>::write_truncated(Block<T> h, int kept) const {
    for (int j = 0; j < kept; ++j) {
        for (int i = 0; i < h.rows; ++i) h(i, j) = i < kept ? s(i, j) : i < kept + width_ ? b(j, i - kept) : T{0};
    }
}

template <Scalar T>
double SchurForm<T>::residual(int first, int end) const {
    double sum = 0;
    for (int k = 0; k < width_; ++k) {
        for (int j = first; j < end; ++j) sum += squared(b(j, k));
    }
    return std::sqrt(sum);
}

// That is 1 / ‖(S - z I)⁻¹‖. Elimination within the blocks of pairs, with pivoting, changes it by a factor of 2 at
// most.
template <Scalar T>
double SchurForm<T>::backward_error(ComplexDouble z) const {
    const int m = order_;
    std::vector<ComplexDouble> entries(Index{m} * m);
    const Block<ComplexDouble> u{entries.data(), m, m, m};
    for (int j = 0; j < m; ++j) {
        for (int i = 0; i < m; ++i) u(i, j) = {real(s(i, j)), imaginary(s(i, j))};
        u(j, j) -= z;
    }
    for (int i = 1; i < m; ++i) {
        if (!splits_pair(i)) continue;
        if (magnitude(u(i, i - 1)) > magnitude(u(i - 1, i - 1))) {
            for (int j = i - 1; j < m; ++j) std::swap(u(i, j), u(i - 1, j));
        }
        const ComplexDouble factor = u(i, i - 1) / u(i - 1, i - 1);
        for (int j = i; j < m; ++j) u(i, j) -= factor * u(i - 1, j);
    }
    double reciprocal_condition = 0;
    check_lapack(LAPACKE_ztrcon(layout, '1', 'U', 'N', m, standard(u.data), m, &reciprocal_condition), m);
    return reciprocal_condition * LAPACKE_zlantr(layout, '1', 'U', 'N', m, m, standard(u.data), m);
}

template <Scalar T>
std::vector<double> SchurForm<T>::bearable_residuals(const Communicator& ranks,
                                                     std::span<const double> accuracies) const {
    const ComplexDouble askew{0.6, 0.8};  // other eigenvalues tend to lie along the axes
    std::vector<double> bearable(accuracies.size());
    const auto compute = [&] {
        for (int j = 0; j < std::ssize(bearable); ++j) bearable[j] = backward_error(value(j) + accuracies[j] * askew);
    };
    from_first_rank(ranks, compute, bearable);
    return bearable;
}

template <Scalar T>
std::vector<T> SchurForm<T>::triangle_vectors(char side, int order) const {
    std::vector<T> leading(order * order);
    for (int k = 0; k < order * order; ++k) leading[k] = s(k % order, k / order);
    std::vector<T> y(order * order, T{0});
    int made = 0;
    if constexpr (is_complex<T>) {
        check_lapack(LAPACKE_ztrevc(layout, side, 'A', nullptr, order, standard(leading.data()), order,
                                    standard(y.data()), order, standard(y.data()), order, order, &made),
                     order_);
    } else {
        check_lapack(LAPACKE_dtrevc(layout, side, 'A', nullptr, order, leading.data(), order, y.data(), order, y.data(),
                                    order, order, &made),
                     order_);
    }
    return y;
}

template <Scalar T>
std::vector<double> SchurForm<T>::conditions(const Communicator& ranks, int count) const {
    std::vector<double> found(count);
    const auto compute = [&] {
        const std::vector<T> left = triangle_vectors('L', order_);
        const std::vector<T> right = triangle_vectors('R', order_);
        const auto entry = [&](const std::vector<T>& vectors, int i, int j) {
            const T first = vectors[j * order_ + i];
            return ComplexDouble{real(first),
                                 splits_pair(j + 1) ? real(vectors[(j + 1) * order_ + i]) : imaginary(first)};
        };
        for (int j = 0; j < count; j = whole(j + 1)) {
            ComplexDouble overlap = 0;
            double of_left = 0;
            double of_right = 0;
            for (int i = 0; i < order_; ++i) {
                overlap += conjugate(entry(left, i, j)) * entry(right, i, j);
                of_left += squared(entry(left, i, j));
                of_right += squared(entry(right, i, j));
            }
            const double condition = std::sqrt(of_left * of_right) / magnitude(overlap);
            found[j] = found[std::min(count, whole(j + 1)) - 1] =
                std::clamp(condition, 1.0, std::numeric_limits<double>::max());
        }
    };
    from_first_rank(ranks, compute, found);
    return found;
}

template <Scalar T>
std::vector<T> SchurForm<T>::eigenvectors(const Communicator& ranks, int count) const {
    std::vector<T> vectors(order_ * count, T{0});
    const auto compute = [&] {
        const std::vector<T> y = triangle_vectors('R', count);
        for (int j = 0; j < count; ++j) {
            for (int k = 0; k < count; ++k) {
                for (int i = 0; i < order_; ++i) vectors[j * order_ + i] += entries_[k * order_ + i] * y[j * count + k];
            }
        }
    };
    from_first_rank(ranks, compute, vectors);
    return vectors;
}

#define INSTANTIATE(T) template class SchurForm<T>;
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
