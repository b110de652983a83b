#include "eigen/pair_check.hpp"

#include "eigen/pair_check_kernels.hpp"
#include "linalg/sparse/row_norms.hpp"

namespace krylith {
namespace {

constexpr int words = Reduction<pair_check::Residual<double>>::words;

// Rounding in a x does not shrink with λ. At the usual rtol, these allow for a backward error of 1e-13 and, without a
// mass matrix, for a residual of 1e-12 of the largest row. A larger rtol does not raise them.
constexpr double usual_rtol = 1e-8;
constexpr double allowance = 1e-5;
constexpr double plain_allowance = 1e-4;

/// The inverse squares of factors that equilibrate the matrix from both sides. They start from the diagonal, and so
/// follow the units of the unknowns exactly.
template <Scalar T>
Buffer<double> row_sizes(Matrix<T>& a, bool has_diagonal) {
    constexpr int most_sweeps = 12;
    const Workers workers(a.context());
    Buffer<T> diagonal = a.diagonal();
    if (!has_diagonal) diagonal.zero();
    Buffer<double> sizes = number_for_each_row(a.context(), a.rows());
    workers.device().run(a.rows(), pair_check::FactorsOfDiagonal<T>{diagonal.data(), sizes.data()});
    for (int sweep = 0; has_diagonal && sweep < most_sweeps; ++sweep) {
        const Buffer<double> coupling = off_diagonal_norms(a, diagonal.data(), sizes.data());
        if (workers.reduce(a.rows(), pair_check::BalanceRows<T>{diagonal.data(), coupling.data(), sizes.data()}) == 0)
            break;
    }
    const Buffer<double> norms = off_diagonal_norms<T>(a, diagonal.data(), nullptr);
    workers.device().run(a.rows(), pair_check::SizesOfFactors{norms.data(), sizes.data()});
    return sizes;
}

PairNorms norms_of(const double* squares, double plain_unit, double value) {
    return {std::sqrt(squares[0]),
            std::sqrt(squares[1]),
            std::sqrt(squares[2]),
            std::sqrt(squares[3]) / plain_unit,
            std::sqrt(squares[4]),
            std::sqrt(squares[5]),
            value};
}

}  // namespace

template <Scalar T>
void apply_in_batches(Operator<T>& op, Block<T> x, Block<T> y) {
    for (int first = 0; first < x.columns; first += max_batch) {
        const int count = std::min(max_batch, x.columns - first);
        op.apply_to_each(x.part(first, count), y.part(first, count), nullptr);
    }
}

template <Scalar T>
PairCheck<T>::PairCheck(Matrix<T>& a, bool a_has_diagonal, Matrix<T>* m, bool m_has_diagonal)
    : a_(a), m_(m), workers_(a.context()), a_sizes_(row_sizes(a, a_has_diagonal)) {
    m_sizes_ = m != nullptr ? row_sizes(*m, m_has_diagonal) : number_for_each_row(context(), a.rows());
    workers_.ranks().agree([&] {
        a.widen_to(max_batch);
        m != nullptr ? m->widen_to(max_batch) : m_sizes_.upload(std::vector<double>(a.rows(), 1));
    });
    constexpr double outlier = 1e4;
    for (int pass = 0; pass < 3; ++pass) {
        const auto sums = workers_.reduce(
            a.rows(), pair_check::SumLogRatios{a_sizes(), m_sizes(), pass > 0 ? outlier * typical_value_ : HUGE_VAL});
        if (sums.rows > 0) typical_value_ = std::exp(sums.logarithms / sums.rows);
    }
    largest_row_ = workers_.reduce(a.rows(), pair_check::FillEmptyRows{a_sizes_.data(), m_sizes(), typical_value_});
}

template <Scalar T>
void PairCheck<T>::apply_a(Block<T> x, Block<T> y) const {
    apply_in_batches<T>(a_, x, y);
}

template <Scalar T>
void PairCheck<T>::apply_m(Block<T> x, Block<T> y) const {
    if (m_ != nullptr) return apply_in_batches<T>(*m_, x, y);
    for (int j = 0; j < x.columns; ++j) workers_.device().copy(y.column(j), x.column(j), x.rows * sizeof(T));
}

template <Scalar T>
PairNorms PairCheck<T>::measure(ComplexDouble value, Block<T> x) const {
    const Vectors<T> products = workers_.vectors<T>(x.rows, 2 * x.columns);
    const Block<T> ax = products.part(0, x.columns);
    const Block<T> mx = products.part(x.columns, x.columns);
    for (int j = 0; j < x.columns; ++j) {
        a_.apply(x.column(j), ax.column(j));
        m_ != nullptr ? m_->apply(x.column(j), mx.column(j)) : apply_m(x.part(j, 1), mx.part(j, 1));
    }
    std::array<double, words> squares{};
    for (int j = 0; j < x.columns; ++j) {
        const pair_check::Residual<T> kernel{x.column(j),
                                             ax.column(j),
                                             mx.column(j),
                                             ax.column(j),
                                             from_parts<T>(value.re, value.im),
                                             magnitude(value),
                                             a_sizes(),
                                             m_sizes(),
                                             1 / typical_value_,
                                             x.columns == 2 ? mx.column(1 - j) : nullptr,
                                             j == 0 ? -value.im : value.im};
        const auto part = std::bit_cast<decltype(squares)>(workers_.reduce(x.rows, kernel));
        for (int k = 0; k < words; ++k) squares[k] += part[k];
    }
    return norms_of(squares.data(), 1 / typical_value_, magnitude(value));
}

template <Scalar T>
std::vector<PairNorms> PairCheck<T>::measure(std::span<const double> values, Block<T> x, Block<T> ax, Block<T> mx,
                                             Block<T> r) const {
    const Index count = Index{words} * x.columns;
    if (sums_.size() < count) sums_ = workers_.allocate<double>(count);
    for (int j = 0; j < x.columns; ++j) {
        const pair_check::Residual<T> kernel{x.column(j), ax.column(j), mx.column(j),
                                             r.column(j), T{values[j]}, std::fabs(values[j]),
                                             a_sizes(),   m_sizes(),    1 / typical_value_};
        workers_.device().run(x.rows, kernel, reinterpret_cast<ResultOf<pair_check::Residual<T>>*>(sums_.data()) + j);
    }
    workers_.sum(sums_.data(), count);
    const std::vector<double> squares = sums_.download(count);
    std::vector<PairNorms> norms(x.columns);
    for (int j = 0; j < x.columns; ++j)
        norms[j] = norms_of(&squares[Index{words} * j], 1 / typical_value_, std::fabs(values[j]));
    return norms;
}

template <Scalar T>
RitzRange PairCheck<T>::scaled_range(const Map<T>& op, const double* sizes, int power, int steps) const {
    Device& device = workers_.device();
    const Index rows = range().count;
    const Buffer<T> scaled = workers_.allocate<T>(rows);
    const auto product = [&](const T* x, T* y) {
        device.run(rows, pair_check::ScaleByRoots<T>{x, sizes, power, scaled.data()});
        op(scaled.data(), y);
        device.run(rows, pair_check::ScaleByRoots<T>{y, sizes, power, y});
    };
    return lanczos<T>(
        workers_, range(), product, [&](const T* x, T* y) { device.copy(y, x, rows * sizeof(T)); }, steps);
}

template <Scalar T>
bool PairCheck<T>::shows_negative(Matrix<T>& matrix, double sign) const {
    constexpr int steps = 16;
    constexpr double beyond_rounding = -1e-6;  // of entries that were written with few digits, too
    const RitzRange found =
        scaled_range([&](const T* x, T* y) { matrix.apply(x, y); }, &matrix == m_ ? m_sizes() : a_sizes(), -1, steps);
    return std::min(sign * found.least, sign * found.greatest) < beyond_rounding;
}

template <Scalar T>
double PairCheck<T>::relative(const PairNorms& norms, double rtol, double atol) const {
    if (!(norms.vector > 0 && std::isfinite(norms.vector + norms.residual))) return HUGE_VAL;
    const double unit = usual_rtol / std::max(rtol, usual_rtol);
    double ratio = norms.residual / std::max(norms.force, allowance * unit * norms.vector);
    // Rows of very different sizes must not hide ‖a x - λ x‖ either.
    const double plain_scale = std::max(norms.value, plain_allowance * unit * largest_row_);
    if (m_ == nullptr && std::isfinite(norms.plain_residual))
        ratio = std::max(ratio, norms.plain_residual / norms.plain_vector / plain_scale);
    return norms.plain_residual <= atol * norms.plain_mass ? std::min(ratio, rtol) : ratio;
}

template <Scalar T>
double PairCheck<T>::blur(std::span<const PairNorms> pairs) {
    double largest = 0;
    double rounding = 0;
    for (const PairNorms& pair : pairs) {
        raise_to(largest, pair.value);
        raise_to(rounding, epsilon<T> * squared(pair.vector));
    }
    return rounding > 1e-3 * largest ? rounding : 0;
}

#define INSTANTIATE(T)           \
    template class PairCheck<T>; \
    template void apply_in_batches(Operator<T>&, Block<T>, Block<T>);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
