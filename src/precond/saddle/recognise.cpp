#include "precond/saddle/recognise.hpp"

#include "linalg/distributed/workers.hpp"
#include "precond/saddle/recognise_kernels.hpp"

namespace krylith {
namespace saddle {
namespace {

constexpr double samples = 2000;

/// For constraints that show on the diagonal. The primal block must be elliptic, or else the constraints must be those
/// of a differential equation. They are `few_and_bare` if there are fewer than primal unknowns, and none has a
/// diagonal.
template <class Sums>
bool suits_by_diagonal(const Sums& found, bool few_and_bare) {
    // A stabilisation along streamlines makes the constraints' rows unlike their columns.
    const bool like_gradient = found.gradient > 0.7 * found.primal;
    if ((found.mirrored < 0.9 * found.constraints && !like_gradient) || found.unsound > 0.05 * found.primal)
        return false;
    const bool elliptic = found.balanced > 0.3 * found.primal;
    if (elliptic || (found.touching > 0.5 * found.primal && found.gradient > 0.1 * found.primal)) return true;
    // In a modal basis of the pressures, the rows of a gradient do not cancel.
    return few_and_bare && found.touching > 0.95 * found.primal && found.wide > 0.8 * found.primal;
}

/// For constraints that show in the couplings alone. Convection makes all rows skew, or none.
template <class Sums>
bool suits_by_couplings(const Sums& found) {
    const double skew = found.skew / found.paired;
    return found.pure > 0.8 * found.paired || is_share_of_pressures(found.laplacians / found.paired) ||
           (skew > 0.02 && skew < 0.48 && found.balanced > 0.3 * found.primal);
}

}  // namespace
}  // namespace saddle

template <Scalar T>
bool looks_like_saddle_point(SparseMatrix<T>& a, const Scaling& scaling) {
    using namespace saddle;
    const Workers workers(a.context());
    const Device::Phase phase(workers.device(), "look for a saddle point");
    const Buffer<T> diagonal = a.diagonal();
    Buffer<Original<T>> originals = workers.allocate<Original<T>>(a.rows());
    const auto signs =
        workers.reduce(a.rows(), RestoreDiagonal<T>{diagonal.data(), scaling.rows, scaling.columns, originals.data()});
    const double primal = std::max(signs.positive, signs.negative);
    const double constraints = std::min(signs.positive, signs.negative) + signs.zero;
    if (primal == 0) return false;

    originals = GhostExchange(workers, a.distribution().halo, a.rows()).extended(originals.data());
    const auto found =
        workers.reduce(a.rows(), SampleRows<T>{a.local().pattern().stored_rows(), a.local().values(), originals.data(),
                                               a.range().first, signs.negative > signs.positive ? -1 : 1,
                                               samples / primal, samples / (constraints + 1)});
    if (constraints > 0 && suits_by_diagonal(found, constraints == signs.zero && constraints < primal)) return true;
    return constraints <= most_border_rows && suits_by_couplings(found);
}

#define INSTANTIATE(T) template bool looks_like_saddle_point(SparseMatrix<T>&, const Scaling&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
