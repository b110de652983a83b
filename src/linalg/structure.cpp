#include "linalg/structure.hpp"

#include "linalg/known_structure.hpp"
#include "linalg/sparse/sparse_matrix.hpp"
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

/// Whether one rank has all rows in a band whose halves have been compared already.
template <Scalar T>
bool is_symmetric_band(const Matrix<T>& matrix) {
    const auto* sparse = dynamic_cast<const SparseMatrix<T>*>(&matrix);
    if (sparse == nullptr || matrix.context().ranks().size() > 1) return false;
    const Band& band = sparse->local().pattern().band;
    return band.end_row - band.first_row == matrix.rows() && sparse->local().is_symmetric();
}

/// Finds the two symmetries.
template <Scalar T>
Structure probe(Matrix<T>& matrix, const T* diagonal) {
    const Context& context = matrix.context();
    const Index rows = matrix.rows();
    Vectors<T> probes;
    context.ranks().agree([&] { probes = Vectors<T>(context.device(), rows, 4); });
    context.device().run(rows, MakeProbes<T>{diagonal, matrix.range().first, probes.block()});
    matrix.apply(probes.column(0), probes.column(2));
    matrix.apply(probes.column(1), probes.column(3));
    const auto comparison = sum_over_ranks(context, rows, CompareProbes<T>{probes.block()});
    const double allowed = 1e-12 * std::sqrt(comparison.magnitudes);
    return {.symmetric = std::isfinite(allowed) && magnitude(comparison.transposed) <= allowed,
            .hermitian = std::isfinite(allowed) && magnitude(comparison.adjoint) <= allowed};
}

}  // namespace

template <Scalar T>
Structure analyse(Matrix<T>& matrix) {
    const auto* keeper = dynamic_cast<const KeepsStructure*>(&matrix);
    return keeper != nullptr && keeper->known_structure ? *keeper->known_structure
                                                        : analyse(matrix, matrix.diagonal().data());
}

template <Scalar T>
Structure analyse(Matrix<T>& matrix, const T* diagonal) {
    const Context& context = matrix.context();
    const Device::Phase phase(context.device(), "analyse");
    Structure found =
        is_symmetric_band(matrix) ? Structure{.symmetric = true, .hermitian = true} : probe(matrix, diagonal);
    const auto signs = sum_over_ranks(context, matrix.rows(), CountSigns<T>{diagonal});
    found.positive_diagonals = static_cast<Index>(signs.positive);
    found.negative_diagonals = static_cast<Index>(signs.negative);
    found.zero_diagonals = static_cast<Index>(signs.zero);
    found.may_be_definite =
        found.hermitian && std::max(found.positive_diagonals, found.negative_diagonals) == matrix.range().global;
    if (auto* keeper = dynamic_cast<KeepsStructure*>(&matrix)) keeper->known_structure = found;
    return found;
}

#define INSTANTIATE(T)                      \
    template Structure analyse(Matrix<T>&); \
    template Structure analyse(Matrix<T>&, const T*);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
