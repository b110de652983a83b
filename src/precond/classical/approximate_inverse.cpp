#include "precond/classical/approximate_inverse.hpp"

#include "linalg/csr/csr_algebra.hpp"
#include "linalg/distributed/make_rows.hpp"
#include "precond/classical/approximate_inverse_kernels.hpp"

namespace krylith::classical {

template <class T>
LocalCsr<T> approximate_inverse(const DistributedCsr<T>& a, const T* weights, Index hub_length) {
    const Workers& workers = a.workers;
    const Device::Phase phase(workers.device(), "approximate inverse");
    // Long rows, as those of quadratic elements are, need more to be smoothed well.
    const int most_entries = a.entries() > 16 * a.rows().global ? most_inverse_entries : 8;
    const bool alone = workers.ranks().size() == 1;
    LocalCsr<T> rising;
    if (!alone) {
        const Buffer<LocalIndex> numbers = a.column_numbers();
        rising = emit_rows<T>(workers, a.rows().count, RisingRows<T>{a.view(), numbers.data(), hub_length});
        rising = with_ghost_rows(workers.context(), std::move(rising), a.columns.halo);
    }
    const CsrView<T> rows = alone ? a.view() : rising.view();
    LocalCsr<T> m =
        make_rows_like<T>(a, InversePattern<T>{a.view(), rows.offsets, weights, hub_length, most_entries}).local;

    constexpr Index rows_at_once = 1 << 16;  // enough to occupy a GPU
    const RowRange own = a.rows();
    const int terms = NormalEquations<T>::terms_before(most_entries);
    const auto room = workers.allocate<T>(std::min(own.count, rows_at_once) * terms);
    for (Index first = 0; first < own.count; first += rows_at_once) {
        const Index count = std::min(own.count - first, rows_at_once);
        const NormalEquations<T> equations{m.view(), first, terms, room.data()};
        workers.device().run(count * terms, FormNormalEquations<T>{equations, rows, own.first});
        workers.device().run(count, SolveNormalEquations<T>{equations});
    }
    return m;
}

#define INSTANTIATE(T) template LocalCsr<T> approximate_inverse(const DistributedCsr<T>&, const T*, Index);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith::classical
