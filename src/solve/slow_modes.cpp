#include "solve/slow_modes.hpp"

#include "eigen/schur_form.hpp"
#include "precond/jacobi.hpp"
#include "solve/recycling_kernels.hpp"

namespace krylith {
namespace {

/// A direction that the Gram matrix of unit vectors shows with a smaller eigenvalue is mostly rounding.
constexpr double least_independence = 1e-12;
/// The entries of a scaled matrix are near 1, so a Ritz value below this is of a null space, which must not be touched.
constexpr double null_value = 1e-14;

/// A small matrix in host memory, with the spare row that SchurForm reads.
template <class T>
struct Small {
    Small(int rows, int columns)
        : entries(Index{rows + 1} * columns, T{0}), at{entries.data(), rows, columns, rows + 1} {}
    Small(const Small&) = delete;
    Small(Small&&) noexcept = default;

    std::vector<T> entries;
    Block<T> at;
};

/// a b or, with the `adjoint`, aᴴb.
template <class T>
Small<T> product(Block<T> a, Block<T> b, bool adjoint = false) {
    Small<T> c(adjoint ? a.columns : static_cast<int>(a.rows), b.columns);
    for (int j = 0; j < b.columns; ++j) {
        for (int i = 0; i < c.at.rows; ++i) {
            for (int k = 0; k < b.rows; ++k) c.at(i, j) += (adjoint ? conjugate(a(k, i)) : a(i, k)) * b(k, j);
        }
    }
    return c;
}

/// Weights that make orthonormal vectors of those with this Gram matrix.
template <class T>
Small<T> orthonormalising(const Communicator& ranks, Block<T> gram) {
    const int m = gram.columns;
    std::vector<double> scales(m);
    for (int j = 0; j < m; ++j) scales[j] = real(gram(j, j)) > 0 ? 1 / std::sqrt(real(gram(j, j))) : 0;
    const Small<T> unit(m, m);
    for (int k = 0; k < m * m; ++k) unit.at(k % m, k / m) = gram(k % m, k / m) * scales[k % m] * scales[k / m];
    SchurForm<T> form(m);
    form.compute(ranks, unit.at, true, Which::largest_real);
    int rank = 0;
    while (rank < m && form.value(rank).re > least_independence) ++rank;
    Small<T> weights(m, rank);
    for (int k = 0; k < m * rank; ++k)
        weights.at(k % m, k / m) = form.q(rank)[k] * (scales[k % m] / std::sqrt(form.value(k / m).re));
    return weights;
}

/// From the Gram matrix of Z and ZᴴA Z, the weights of the modes, without gaps.
template <class T>
std::vector<T> rayleigh_ritz(const Communicator& ranks, Block<T> gram, Block<T> projected, bool hermitian,
                             const std::function<int(std::span<const double>)>& choose) {
    const Small<T> basis = orthonormalising(ranks, gram);
    const int order = basis.at.columns;
    if (order == 0) return {};
    SchurForm<T> form(order);
    form.compute(ranks, product(basis.at, product(projected, basis.at).at, true).at, hermitian,
                 Which::smallest_magnitude);
    std::vector<double> sizes(order);
    for (int j = 0; j < order; ++j) sizes[j] = magnitude(form.value(j));
    const auto first = static_cast<int>(std::ranges::count_if(sizes, [](double size) { return size < null_value; }));
    if (first == order) return {};
    const int end = form.whole(first + choose(std::span(sizes).subspan(first)));
    const Block<T> vectors{const_cast<T*>(form.q(end).data()), order, end, order};
    const Small<T> found = product(basis.at, vectors.part(first, end - first));
    std::vector<T> weights;
    for (int j = 0; j < end - first; ++j) std::copy_n(found.at.column(j), gram.rows, std::back_inserter(weights));
    return weights;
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
    std::vector<T> forms = small.download();
    if (!std::ranges::all_of(forms, [](T form) { return is_finite(form); })) return;

    const Block<T> both{forms.data(), m, 2 * m, m};
    const std::vector<T> weights = rayleigh_ritz(ranks, both.part(0, m), both.part(m, m), hermitian, choose);
    const auto count = static_cast<int>(weights.size()) / m;
    if (count == 0) return;
    Vectors<T> modes;
    ranks.agree([&] { modes = Vectors<T>(device, a.rows(), count); });
    small.upload(weights);
    device.combine_columns(z.block(), small.data(), modes.block());
    space.keep(std::move(modes));
}

#define INSTANTIATE(T)                                                      \
    template void find_slow_modes(Matrix<T>&, RecycleSpace<T>&, bool, bool, \
                                  const std::function<int(std::span<const double>)>&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
