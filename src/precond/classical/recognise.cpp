#include "precond/classical/recognise.hpp"

#include "linalg/distributed/workers.hpp"
#include "precond/classical/recognise_kernels.hpp"

namespace krylith {

template <Scalar T>
std::string_view reason_for_classical(const SparseMatrix<T>& a, bool hermitian, bool high_order) {
    constexpr Index samples = 4096;
    const Workers workers(a.context());
    const Device::Phase phase(workers.device(), "sample");
    const Index own = ceil_divide(samples * a.rows(), std::max<Index>(1, a.range().global));
    const auto rows =
        workers.reduce(own, classical::SampleRows<T>{a.local().pattern().stored_rows(), a.local().values(), hermitian});
    // A boundary layer or a jet takes only a part of a mesh, and still decides the iterations.
    const auto many = [&](double count) { return count > 0.1 * rows.coupled; };
    if (many(rows.one_sided)) return "convection dominates";
    if (many(rows.stretched)) return "elements are stretched";
    if (high_order) return {};
    if (many(5 * rows.dwarfed)) return "coefficients jump";
    return many(rows.uneven) ? "couplings are far stronger in some directions" : "";
}

#define INSTANTIATE(T) template std::string_view reason_for_classical(const SparseMatrix<T>&, bool, bool);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
