#include "eigen/ritz_space.hpp"

#include <algorithm>

#include "comm/mpi_call.hpp"

namespace krylith {

template <Scalar T>
RitzSpace<T>::RitzSpace(const PairCheck<T>& pencil, double sign, int columns)
    : pencil_(pencil),
      workers_(pencil.context()),
      sign_(sign),
      basis_(workers_.vectors<T>(pencil.range().count, columns)),
      a_basis_(workers_.vectors<T>(pencil.range().count, columns)),
      m_basis_(workers_.vectors<T>(pencil.range().count, pencil.has_mass() ? columns : 0)),
      spare_(workers_.vectors<T>(pencil.range().count, columns)),
      small_(workers_.allocate<T>(2 * Index{columns} * columns)),
      distance_(1e-3 * pencil.typical_value()) {}

template <Scalar T>
std::vector<PairNorms> RitzSpace<T>::measure() {
    std::vector<double> of_a = values_;
    for (double& value : of_a) value *= sign_;
    std::vector<PairNorms> norms = pencil_.measure(of_a, x(), a_basis_.part(0, size()), mx(), spare_.part(0, size()));
    if (size() == 0) return norms;
    // The shift must stay clear of the rounding in xᴴA x, which shows in zero modes. Beyond that, a near one resolves
    // the lowest values best, and a far one the highest.
    const double near = std::max(std::fabs(lowest_), 1e-5 * squared(norms[0].vector) / mass_of(0));
    distance_ = std::max(near, std::sqrt(near) * std::sqrt(std::fabs(values_.back() - lowest_)));
    return norms;
}

template <Scalar T>
ProjectedPencil<T> RitzSpace<T>::products_with_w(int rows, int count, bool by_w) {
    const int first = projected_.order();
    const Index size = Index{rows} * count;
    const std::array<const Vectors<T>*, 2> products{&a_basis_, pencil_.has_mass() ? &m_basis_ : &basis_};
    for (const int k : {0, 1}) {
        workers_.device().inner_products((by_w ? basis_ : *products[k]).part(0, rows),
                                         (by_w ? *products[k] : basis_).part(first, count), small_.data() + k * size);
    }
    workers_.sum(small_.data(), 2 * size);
    const std::vector<T> sums = small_.download(2 * size);
    ProjectedPencil<T> found{{rows, count}, {rows, count}};
    std::transform(sums.begin(), sums.begin() + size, found.a.entries.begin(), [&](T sum) { return sign_ * sum; });
    std::copy(sums.begin() + size, sums.end(), found.m.entries.begin());
    return found;
}

template <Scalar T>
void RitzSpace<T>::project(int count) {
    const int known = projected_.order();
    if (known == 0 || count == 0) return;
    const ProjectedPencil<T> parts = products_with_w(known, count, false);
    SmallMatrix<T> weights(known + count, count);
    for (int j = 0; j < count; ++j) {
        for (int i = 0; i < known; ++i) weights(i, j) = shift_ * parts.m(i, j) - parts.a(i, j);
        weights(known + j, j) = 1;
    }
    small_.upload(weights.entries);
    workers_.device().combine_columns(basis_.part(0, known + count), small_.data(), w(count));
}

template <Scalar T>
RitzBasis<T> RitzSpace<T>::solve(const ProjectedPencil<T>& pencil, const RitzTask& task) const {
    const Communicator& ranks = workers_.ranks();
    RitzBasis<T> next;
    ranks.agree([&] {
        if (ranks.rank() == 0) next = rayleigh_ritz(pencil, task);
    });
    struct Header {
        Fault fault;
        int columns;
        int ritz_vectors;
        double shift;
    } header{next.fault, next.weights.columns, next.ritz_vectors, next.shift};
    ranks.broadcast(header);
    if (ranks.rank() != 0) next = {header.fault, {pencil.order(), header.columns}, header.ritz_vectors, header.shift};
    const std::span<T> entries = next.weights.entries;
    wait_in("a broadcast", MPI_Bcast, entries.data(), static_cast<int>(entries.size_bytes()), MPI_BYTE, 0,
            ranks.handle());
    return next;
}

template <Scalar T>
std::optional<ProjectedPencil<T>> RitzSpace<T>::with_w(int count) {
    const int known = projected_.order();
    const int order = known + count;
    pencil_.apply_a(w(count), a_basis_.part(known, count));
    if (pencil_.has_mass()) pencil_.apply_m(w(count), m_basis_.part(known, count));
    const ProjectedPencil<T> border = products_with_w(order, count, true);
    const auto all_finite = [](const SmallMatrix<T>& part) { return std::ranges::all_of(part.entries, is_finite<T>); };
    if (!workers_.ranks().all(all_finite(border.a) && all_finite(border.m))) return {};
    const auto bordered = [&](const SmallMatrix<T>& inner, const SmallMatrix<T>& last) {
        SmallMatrix<T> whole(order, order);
        for (int j = 0; j < order; ++j) {
            for (int i = 0; i <= j; ++i) {
                whole(i, j) = j < known ? inner(i, j) : last(i, j - known);
                whole(j, i) = i == j ? T{real(whole(i, j))} : conjugate(whole(i, j));
            }
        }
        return whole;
    };
    return ProjectedPencil<T>{bordered(projected_.a, border.a), bordered(projected_.m, border.m)};
}

template <Scalar T>
void RitzSpace<T>::take_values(int count) {
    values_.resize(count);
    for (int j = 0; j < count; ++j) values_[j] = real(projected_.a(j, j)) / mass_of(j);
    // Decisions hang on them, so all ranks need the same bits.
    workers_.ranks().max_each(std::span(values_));
    if (count > 0) lowest_ = values_.front();
}

template <Scalar T>
void RitzSpace<T>::refresh() {
    const ProjectedPencil<T> earlier = std::exchange(projected_, {});
    projected_ = earlier.order() > 0 ? with_w(earlier.order()).value_or(earlier) : earlier;
    take_values(size());
}

template <Scalar T>
typename RitzSpace<T>::Fault RitzSpace<T>::advance(int count, int wanted, std::span<const int> moving) {
    const int order = projected_.order() + count;
    if (count == 0) return Fault::none;
    const std::optional<ProjectedPencil<T>> whole = with_w(count);
    if (!whole) return Fault::none;
    const RitzBasis<T> next = solve(*whole, {wanted, size(), moving, lowest_, distance_});
    if (next.fault != Fault::none) return next.fault;

    small_.upload(next.weights.entries);
    for (Vectors<T>* block : {&basis_, &a_basis_, &m_basis_}) {
        if (block->block().columns == 0 || next.weights.columns == 0) continue;
        workers_.device().combine_columns(block->part(0, order), small_.data(), spare_.part(0, next.weights.columns));
        std::swap(*block, spare_);
    }
    projected_ = whole->under(next.weights);
    shift_ = next.shift;
    take_values(next.ritz_vectors);
    return Fault::none;
}

template <Scalar T>
typename RitzSpace<T>::Fault RitzSpace<T>::restart(int first) {
    const int kept = size() - first;
    for (int j = 0; first > 0 && j < kept; ++j)
        workers_.device().copy(basis_.column(j), basis_.column(first + j), x().rows * sizeof(T));
    projected_ = {};
    values_.clear();
    return advance(kept, kept);
}

#define INSTANTIATE(T) template class RitzSpace<T>;
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
