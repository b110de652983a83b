#include "strategy/boundary_rows.hpp"

#include "linalg/distributed/workers.hpp"
#include "linalg/sparse/row_norms.hpp"
#include "strategy/boundary_rows_kernels.hpp"

namespace krylith {
namespace {

/// An isolated row may also be an oscillator of its own. That is unlikely if there are several beside the consistent
/// mass of a mesh, or if they hold a 1 that the other rows do not.
template <class Sums>
boundary::Row last_left_out(const Sums& found) {
    const double all = found.ones + found.unit_stiffness + found.unit_mass + found.isolated;
    if (all >= 4 && 2 * found.consistent > found.coupled) return boundary::Row::isolated;
    const bool mass_tells = 2 * found.unit < found.coupled;
    const double telling = found.ones + found.unit_stiffness + (mass_tells ? found.unit_mass : 0);
    if (telling < 2 && (telling < all || found.ones == 0)) return boundary::Row::unused;
    return mass_tells ? boundary::Row::unit_mass : boundary::Row::unit_stiffness;
}

}  // namespace

// A penalty in A alone stays: its eigenvalue is out of the way, and the others are exact at any weight.
template <Scalar T>
BoundaryRows find_boundary_rows(SparseMatrix<T>& a, int a_exponent, Matrix<T>* m, int m_exponent) {
    constexpr double heavy = 1e6;
    const Workers workers(a.context());
    const Buffer<T> a_diagonal = a.diagonal();
    const Buffer<double> weights = number_for_each_row(a.context(), a.rows());
    workers.device().run(a.rows(), boundary::WeighByDiagonal<T>{a_diagonal.data(), weights.data()});
    const Buffer<double> a_others = off_diagonal_norms<T>(a, a_diagonal.data(), weights.data());
    const Buffer<T> m_diagonal = m != nullptr ? m->diagonal() : Buffer<T>();
    const Buffer<double> m_others =
        m != nullptr ? off_diagonal_norms<T>(*m, m_diagonal.data(), nullptr) : Buffer<double>();
    const boundary::Rows<T> rows{a_diagonal.data(), weights.data(), a_others.data(), m_diagonal.data(),
                                 m_others.data(),   a_exponent,     m_exponent};
    const auto found = workers.reduce(a.rows(), boundary::Survey<T>{rows});
    if (found.coupled == 0) return {};

    Buffer<double> free = number_for_each_row(a.context(), a.rows());
    const double least_penalty = found.with_mass > 0 ? heavy * std::exp(found.masses / found.with_mass) : HUGE_VAL;
    const auto marked =
        workers.reduce(a.rows(), boundary::Mark<T>{rows, last_left_out(found), least_penalty, free.data()});
    return {static_cast<Index>(marked.left_out),
            std::move(free),
            marked.with_mass > 0,
            marked.unfit > 0,
            marked.unused > 0,
            std::exp(found.stiffnesses / found.coupled) * (2 * found.negative > found.coupled ? -1 : 1)};
}

#define INSTANTIATE(T) template BoundaryRows find_boundary_rows(SparseMatrix<T>&, int, Matrix<T>*, int);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
