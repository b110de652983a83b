#include "linalg/structure.hpp"

#include "linalg/structure_kernels.hpp"

namespace krylith {
namespace {

template <class K>
ResultOf<K> sum_over_ranks(const Context& context, Index rows, const K& kernel) {
    const Cell<ResultOf<K>> sums(context.device());
    context.device().run(rows, kernel, sums.data());
    context.collectives().sum(sums.data());
    return sums.get();
}

}  // namespace

template <Scalar T>
Structure analyse(Matrix<T>& matrix) {
    const Context& context = matrix.context();
    const Device::Phase phase(context.device(), "analyse");
    const Index rows = matrix.rows();
    const Buffer<T> diagonal = matrix.diagonal();
    Vectors<T> probes;
    context.ranks().agree([&] { probes = Vectors<T>(context.device(), rows, 4); });
    context.device().run(rows, MakeProbes<T>{diagonal.data(), matrix.range().first, probes.block()});
    matrix.apply(probes.column(0), probes.column(2));
    matrix.apply(probes.column(1), probes.column(3));
    const auto comparison = sum_over_ranks(context, rows, CompareProbes<T>{probes.block()});
    const auto signs = sum_over_ranks(context, rows, CountSigns<T>{diagonal.data()});

    const double allowed = 1e-12 * std::sqrt(comparison.magnitudes);
    Structure found{.symmetric = std::isfinite(allowed) && magnitude(comparison.transposed) <= allowed,
                    .hermitian = std::isfinite(allowed) && magnitude(comparison.adjoint) <= allowed,
                    .positive_diagonals = static_cast<Index>(signs.positive),
                    .negative_diagonals = static_cast<Index>(signs.negative),
                    .zero_diagonals = static_cast<Index>(signs.zero)};
    found.may_be_definite =
        found.hermitian && std::max(found.positive_diagonals, found.negative_diagonals) == matrix.range().global;
    return found;
}

#define INSTANTIATE(T) template Structure analyse(Matrix<T>&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
