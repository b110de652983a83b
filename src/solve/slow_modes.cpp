#include "solve/slow_modes.hpp"

#include "eigen/rayleigh_ritz.hpp"
#include "eigen/schur_form.hpp"
#include "precond/jacobi.hpp"
#include "solve/recycling_kernels.hpp"

namespace krylith {
namespace {

/// A direction that the Gram matrix of unit vectors shows with a smaller eigenvalue is mostly rounding.
constexpr double least_independence = 1e-12;
/// The entries of a scaled matrix are near 1, so a Ritz value below this is of a null space, which must not be touched.
constexpr double null_value = 1e-14;

template <class T>
SchurForm<T> schur_form(const Communicator& ranks, SmallMatrix<T> a, bool hermitian, Which which) {
    SchurForm<T> form(a.rows, 0);
    form.compute(ranks, {a.entries.data(), a.rows, a.columns, a.rows}, hermitian, which);
    return form;
}

template <class T>
SmallMatrix<T> small_matrix(const T* entries, int rows, int columns) {
    SmallMatrix<T> a(rows, columns);
    std::copy_n(entries, a.entries.size(), a.entries.begin());
    return a;
}

/// Weights that make orthonormal vectors of those with this Gram matrix. Their number is the same on every rank.
template <class T>
SmallMatrix<T> orthonormalising(const Communicator& ranks, SmallMatrix<T> gram) {
    const int m = gram.columns;
    std::vector<double> scales(m);
    for (int j = 0; j < m; ++j) scales[j] = real(gram(j, j)) > 0 ? 1 / std::sqrt(real(gram(j, j))) : 0;
    for (int k = 0; k < m * m; ++k) gram.entries[k] = gram.entries[k] * scales[k % m] * scales[k / m];
    const SchurForm<T> form = schur_form(ranks, std::move(gram), true, Which::largest_real);
    int rank = 0;
    while (rank < m && form.value(rank).re > least_independence) ++rank;
    SmallMatrix<T> weights(m, rank);
    for (int k = 0; k < m * rank; ++k)
        weights.entries[k] = form.q(rank)[k] * (scales[k % m] / std::sqrt(form.value(k / m).re));
    return weights;
}

/// From the Gram matrix of Z and ZᴴA Z, the weights of the modes.
template <class T>
SmallMatrix<T> weights_of_modes(const Communicator& ranks, const SmallMatrix<T>& gram, const SmallMatrix<T>& projected,
                                bool hermitian, const std::function<int(std::span<const double>)>& choose) {
    const SmallMatrix<T> basis = orthonormalising(ranks, gram);
    const int order = basis.columns;
    if (order == 0) return {};
    const SchurForm<T> form =
        schur_form(ranks, product(basis, product(projected, basis), true), hermitian, Which::smallest_magnitude);
    std::vector<double> sizes(order);
    for (int j = 0; j < order; ++j) sizes[j] = magnitude(form.value(j));
    const auto first = static_cast<int>(std::ranges::count_if(sizes, [](double size) { return size < null_value; }));
    if (first == order) return {};
    const int end = form.whole(first + choose(std::span(sizes).subspan(first)));
    return product(basis, small_matrix(form.q(end).data() + first * order, order, end - first));
}

}  // namespace

template <Scalar T>
void find_slow_modes(Matrix<T>& a, RecycleSpace<T>& space, bool hermitian, bool preconditioned,
                     const std::function<int(std::span<const double>)>& choose) {
    const Context& context = a.context();
    const Communicator& ranks = context.ranks();
    Device& device = context.device();
    const Vectors<T> z = space.take_directions();
    const int m = z.block().columns;
    if (m == 0) return;
    Vectors<T> images;
    Buffer<T> small;
    ranks.agree([&] {
        images = Vectors<T>(device, a.rows(), std::min(m, max_batch));
        small = Buffer<T>(device, Index{2} * m * m);
    });
    const Buffer<T> inverse_diagonal = preconditioned ? jacobi(a) : Buffer<T>();
    for (int first = 0; first < m; first += max_batch) {
        const int count = std::min(max_batch, m - first);
        for (int j = 0; j < count; ++j)
            device.run(a.rows(), OverSizes<T>{z.column(first + j), inverse_diagonal.data(), images.column(j)});
        device.inner_products(z.block(), images.part(0, count), small.data() + first * m);
        for (int j = 0; j < count; ++j) a.apply(z.column(first + j), images.column(j));
        device.inner_products(z.block(), images.part(0, count), small.data() + (m + first) * m);
    }
    images = {};
    context.collectives().sum(small.data(), small.size());
    const std::vector<T> forms = small.download();
    if (!std::ranges::all_of(forms, [](T form) { return is_finite(form); })) return;

    const SmallMatrix<T> weights = weights_of_modes(ranks, small_matrix(forms.data(), m, m),
                                                    small_matrix(forms.data() + m * m, m, m), hermitian, choose);
    const int count = weights.columns;
    if (count == 0) return;
    Vectors<T> modes;
    ranks.agree([&] { modes = Vectors<T>(device, a.rows(), count); });
    small.upload(weights.entries);
    device.combine_columns(z.block(), small.data(), modes.block());
    space.keep(std::move(modes));
}

#define INSTANTIATE(T)                                                      \
    template void find_slow_modes(Matrix<T>&, RecycleSpace<T>&, bool, bool, \
                                  const std::function<int(std::span<const double>)>&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
