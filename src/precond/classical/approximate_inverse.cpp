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
    return make_rows_like<T>(a, InverseRows<T>{a.view(), alone ? a.view() : rising.view(), a.rows().first, weights,
                                               hub_length, most_entries})
        .local;
}

#define INSTANTIATE(T) template LocalCsr<T> approximate_inverse(const DistributedCsr<T>&, const T*, Index);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith::classical
