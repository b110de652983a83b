#include "eigen/conditions.hpp"

#include "linalg/distributed/workers.hpp"

namespace krylith {
namespace {

using Column = std::vector<ComplexDouble>;

/// The inner products of two sets of eigenvectors, as the complex vectors that their columns stand for.
template <Scalar T>
class Overlaps {
public:
    Overlaps(const Workers& workers, PairsView<T> a, PairsView<T> b) : a_(a), b_(b) {
        const Buffer<T> products = workers.allocate<T>(Index{a.vectors.columns} * b.vectors.columns);
        workers.device().inner_products(a.vectors, b.vectors, products.data());
        workers.sum(products.data(), products.size());
        products_ = products.download();
    }

    ComplexDouble operator()(int i, int j) const {
        ComplexDouble sum = 0;
        for (const auto& [row, of_row] : parts(a_, i)) {
            for (const auto& [column, of_column] : parts(b_, j)) {
                const T product = products_[column * a_.vectors.columns + row];
                sum += conjugate(of_row) * of_column * ComplexDouble{real(product), imaginary(product)};
            }
        }
        return sum;
    }

private:
    /// The columns of a vector, and their factors.
    static std::vector<std::pair<int, ComplexDouble>> parts(PairsView<T> pairs, int j) {
        const double im = is_complex<T> ? 0 : pairs.values[j].im;
        if (im == 0) return {{j, 1}};
        const int first = im > 0 ? j : j - 1;
        return {{first, 1}, {first + 1, {0, std::copysign(1.0, im)}}};
    }

    PairsView<T> a_;
    PairsView<T> b_;
    std::vector<T> products_;
};

ComplexDouble dot(const Column& x, const Column& y) {
    ComplexDouble sum = 0;
    for (std::size_t i = 0; i < x.size(); ++i) sum += conjugate(x[i]) * y[i];
    return sum;
}

/// The length of the last column that is left beside those before it.
double independent_length(std::vector<Column> columns) {
    for (std::size_t j = 0; j + 1 < columns.size(); ++j) {
        const double squared_length = dot(columns[j], columns[j]).re;
        for (std::size_t k = j + 1; k < columns.size() && squared_length > 0; ++k) {
            const ComplexDouble share = dot(columns[j], columns[k]) / squared_length;
            for (std::size_t i = 0; i < columns[k].size(); ++i) columns[k][i] -= share * columns[j][i];
        }
    }
    return std::sqrt(dot(columns.back(), columns.back()).re);
}

}  // namespace

// With an orthonormal basis Q of the left vectors of a value, the dual of x has the inverse length of what QᴴX leaves
// of that x beside the others. Q follows from the Cholesky factor of the left vectors' overlaps.
template <Scalar T>
std::vector<double> conditions_of(const Context& context, PairsView<T> right, PairsView<T> adjoint,
                                  std::span<const double> accuracies) {
    const Workers workers(context);
    const Overlaps<T> across(workers, adjoint, right);
    const Overlaps<T> of_left(workers, adjoint, adjoint);
    const Overlaps<T> of_right(workers, right, right);
    std::vector<double> conditions(accuracies.size(), 0);
    for (int j = 0; j < std::ssize(conditions); ++j) {
        const auto is_same = [&](ComplexDouble value) { return magnitude(value - right.values[j]) <= accuracies[j]; };
        std::vector<int> copies;
        for (int k = 0; k < std::ssize(right.values); ++k) {
            if (k != j && is_same(right.values[k])) copies.push_back(k);
        }
        copies.push_back(j);
        std::vector<int> left;
        std::vector<Column> factor;
        std::vector<Column> projected(copies.size());
        for (int i = 0; i < std::ssize(adjoint.values); ++i) {
            if (!is_same(conjugate(adjoint.values[i]))) continue;
            Column column;
            for (std::size_t k = 0; k < left.size(); ++k)
                column.push_back((of_left(left[k], i) - conjugate(dot(column, factor[k]))) / factor[k].back());
            const double rest = of_left(i, i).re - dot(column, column).re;
            if (!(rest > epsilon<T> * of_left(i, i).re)) continue;
            for (std::size_t k = 0; k < copies.size(); ++k)
                projected[k].push_back((across(i, copies[k]) - dot(column, projected[k])) / std::sqrt(rest));
            column.emplace_back(std::sqrt(rest));
            factor.push_back(std::move(column));
            left.push_back(i);
        }
        if (left.size() < copies.size()) continue;
        const double condition = std::sqrt(of_right(j, j).re) / independent_length(std::move(projected));
        conditions[j] = std::clamp(std::fmin(condition, HUGE_VAL), 1.0, std::numeric_limits<double>::max());
    }
    return conditions;
}

#define INSTANTIATE(T) \
    template std::vector<double> conditions_of(const Context&, PairsView<T>, PairsView<T>, std::span<const double>);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
