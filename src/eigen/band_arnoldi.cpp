#include "eigen/band_arnoldi.hpp"

#include "linalg/vector_kernels.hpp"

namespace krylith {

template <Scalar T>
BandArnoldi<T>::BandArnoldi(Operator<T>& op, Operator<T>* b, int size, int most_width, std::uint64_t seed)
    : op_(op), b_(b), device_(op.context().device()), seed_(seed) {
    op.context().ranks().agree([&] {
        images_ = Vectors<T>(device_, op.rows(), most_width);
        weighted_ = Vectors<T>(device_, op.rows(), 1);
    });
    enlarge(size);
}

template <Scalar T>
void BandArnoldi<T>::enlarge(int size) {
    const int room = size + images_.block().columns + 1;
    Vectors<T> v;
    op_.context().ranks().agree([&] {
        v = Vectors<T>(device_, op_.rows(), room);
        small_ = Buffer<T>(device_, Index{room} * room);
    });
    for (int j = 0; j < columns(); ++j) copy(v_.column(j), v.column(j));
    std::vector<T> h(Index{room} * size, T{0});
    for (int j = 0; j < order_; ++j) std::copy_n(&h_[Index{room_} * j], room_, &h[Index{room} * j]);
    v_ = std::move(v);
    h_ = std::move(h);
    size_ = size;
    room_ = room;
}

template <Scalar T>
double BandArnoldi<T>::widen(int count, bool purifies, Block<T> start) {
    const int first = columns();
    for (int given = 0; columns() < first + count; ++given) {
        T* x = v_.column(columns());
        given < start.columns ? copy(start.column(given), x)
                              : device_.run(op_.rows(), FillWithNoise<T>{x, op_.range().first, ++seed_});
        if (columns() < op_.range().global && orthonormalise(v_.block(), columns()) > 0) {
            ++width_;
        } else if (given >= start.columns) {
            break;
        }
    }
    const int added = columns() - first;
    if (!purifies || added == 0) return 1;
    op_.apply_to_each(v_.part(first, added), images_.part(0, added), nullptr);
    width_ -= added;
    double length = 0;
    for (int j = 0; j < added; ++j) {
        copy(images_.column(j), v_.column(columns()));
        length = orthonormalise(v_.block(), columns());
        if (length > 0) ++width_;
    }
    if (columns() < first + added) widen(first + added - columns(), false);
    return length;
}

template <Scalar T>
double BandArnoldi<T>::step() {
    const int first = order_;
    const int count = width_;
    op_.apply_to_each(v_.part(first, count), images_.part(0, count), nullptr);
    order_ += count;
    width_ = 0;
    double length = 0;
    for (int j = 0; j < count; ++j) {
        T* h = &h_[Index{room_} * (first + j)];
        std::fill_n(h, room_, T{0});
        copy(images_.column(j), v_.column(columns()));
        length = orthonormalise(v_.block(), columns(), h);
        if (columns() == op_.range().global) length = 0;
        h[columns()] = length;
        if (length > 0) ++width_;
    }
    widen(count - width_, false);
    return length;
}

template <Scalar T>
void BandArnoldi<T>::truncate(const SchurForm<T>& form, int kept, Block<T> spare) {
    combine(form.q(kept), spare.part(0, kept));
    for (int j = 0; j < kept; ++j) copy(spare.column(j), v_.column(j));
    for (int j = 0; j < width_ && kept < order_; ++j) copy(v_.column(order_ + j), v_.column(kept + j));
    order_ = kept;
    form.write_truncated({h_.data(), room_, kept, room_}, kept);
}

template <Scalar T>
void BandArnoldi<T>::lock() {
    for (int j = 0; j < order_; ++j) std::fill_n(&h_[Index{room_} * j + order_], width_, T{0});
    width_ = 0;
}

template <Scalar T>
void BandArnoldi<T>::combine(std::span<const T> weights, Block<T> x) {
    small_.upload(weights);
    device_.combine_columns(vectors(), small_.data(), x);
}

// Classical Gram-Schmidt, twice. Each pass measures the column too, and the second takes so little from it that the
// length which is left follows from Pythagoras.
template <Scalar T>
double BandArnoldi<T>::orthonormalise(Block<T> x, int column, T* coefficients) {
    constexpr double surely_negative = -1e-8;
    T* w = x.column(column);
    std::array<double, 2> before{};
    double left = 0;
    for (double& squared_length : before) {
        if (b_ != nullptr) b_->apply(w, weighted_.column(0));
        device_.inner_products(x.part(0, column + 1), b_ != nullptr ? weighted_.block() : x.part(column, 1),
                               small_.data());
        op_.context().collectives().sum(small_.data(), column + 1);
        if (column > 0) device_.subtract_columns(x.part(0, column), small_.data(), w);
        const std::vector<T> products = small_.download(column + 1);
        left = squared_length = real(products[column]);
        for (int i = 0; i < column; ++i) {
            left -= squared(products[i]);
            if (coefficients != nullptr) coefficients[i] += products[i];
        }
    }
    indefinite_ = indefinite_ || left < surely_negative * std::fabs(before[0]);
    if (!std::isnormal(left) || left <= 0 || left < before[1] / 2) return 0;
    device_.run(x.rows, Rescale<T>{w, w, 0, 1 / std::sqrt(left)});
    return std::sqrt(left);
}

#define INSTANTIATE(T) template class BandArnoldi<T>;
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
