#include "precond/maxwell/real_form.hpp"

#include "precond/maxwell/real_form_kernels.hpp"

namespace krylith::maxwell {

template <Scalar T>
RealForm real_form(const SparseMatrix<T>& a, const double* row_factors) {
    DistributedCsr<T> given = DistributedCsr<T>::of(a);
    const Workers& workers = given.workers;
    const Index rows = given.rows().count;
    const auto phases = workers.reduce(rows, SumPhases<T>{given.view(), given.diagonal().data()});
    const double sign = phases.re < 0 ? -1 : 1;
    const double imaginary_sign = phases.im < 0   ? -1
                                  : phases.im > 0 ? 1
                                                  : 0;  // that part of a Hermitian matrix is skew
    Buffer<double> values = workers.allocate<double>(given.local.values.size());
    workers.device().run(rows, AddParts<T>{given.view(), sign, imaginary_sign, row_factors, values.data()});
    LocalCsr<double> local{std::move(given.local.offsets), std::move(given.local.columns), std::move(values),
                           given.local.owned_columns, given.local.ghost_count};
    return {{workers, std::move(given.row_partition), std::move(given.columns), std::move(local)}, sign};
}

#define INSTANTIATE(T) template RealForm real_form(const SparseMatrix<T>&, const double*);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith::maxwell
