#include "precond/saddle/border.hpp"

#include "device/cpu/pseudo_inverse.hpp"
#include "linalg/vector_kernels.hpp"
#include "precond/preconditioner.hpp"
#include "precond/saddle/border_kernels.hpp"

namespace krylith::saddle {
namespace {

template <class T>
DistributedCsr<T> rows_of(const SparseMatrix<T>& a, const Selection& rows) {
    const Workers workers(a.context());
    const std::vector<LocalIndex> members = rows.members.download();
    DistributedCsr<T> few{workers, rows.partition, a.distribution(), {}};
    workers.ranks().agree([&] { few.local = a.local().extract_rows(members); });
    return DistributedCsr<T>::from_global_columns(workers, rows.partition, a.distribution().partition,
                                                  std::move(few).with_global_columns());
}

}  // namespace

template <Scalar S>
Border<S>::Border(SparseMatrix<Wide<S>>& a, const Selection& rows, const Map<S>& rest)
    : workers_(a.context()),
      members_(rows.members.data()),
      range_(workers_.own(rows.partition)),
      rows_(rows_of(a, rows)),
      responses_(workers_.vectors<S>(a.rows(), static_cast<int>(range_.global))),
      own_(workers_.allocate<S>(range_.count)),
      small_(workers_.allocate<Wide<S>>(2 * range_.global)),
      inverse_(workers_.allocate<Wide<S>>(range_.global * range_.global)) {
    using T = Wide<S>;
    Device& device = workers_.device();
    const Device::Phase phase(device, "border");
    const int size = responses_.block().columns;
    const Vectors<T> wide = workers_.vectors<T>(a.rows(), 2);
    const Buffer<S> column = workers_.allocate<S>(a.rows());
    for (int j = 0; j < size; ++j) {
        device.run(a.rows(), AddUnitVector<T>{rows.numbers.data(), j, 1, false, wide.column(0)});
        a.apply(wide.column(0), wide.column(1));
        device.run(a.rows(), Convert<T, S>{wide.column(1), column.data()});
        rest(column.data(), responses_.column(j));
        device.run(a.rows(), AddUnitVector<S>{rows.numbers.data(), j, -1, true, responses_.column(j)});
        misfit(responses_.column(j), nullptr, inverse_.data() + Index{j} * size);
    }
    std::vector<T> misfits = inverse_.download();
    if (!std::ranges::all_of(misfits, [](T value) { return is_finite(value); })) {
        throw Unsuited("--precond saddle fails on the long constraints of this matrix; name another, such as lu");
    }
    inverse_.upload(cpu::pseudo_inverse(std::move(misfits), size, 1e-13));
}

template <Scalar S>
void Border<S>::misfit(const S* z, const S* r, Wide<S>* gathered) {
    rows_(z, own_.data());
    workers_.device().run(range_.global,
                          GatherBorder<S>{members_, range_.first, range_.count, own_.data(), r, gathered});
    workers_.sum(gathered, range_.global);
}

template <Scalar S>
void Border<S>::correct(const S* r, S* z) {
    const Block<S> responses = responses_.block();
    Wide<S>* const multiples = small_.data() + responses.columns;
    misfit(z, r, small_.data());
    workers_.device().run(responses.columns,
                          SmallProduct<Wide<S>>{inverse_.data(), responses.columns, small_.data(), multiples});
    workers_.device().run(responses.rows, SubtractResponses<S>{responses, multiples, z});
}

#define INSTANTIATE(S) template class Border<S>;
KRYLITH_FOR_ALL_SCALARS(INSTANTIATE)

}  // namespace krylith::saddle
