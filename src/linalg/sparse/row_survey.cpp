#include "linalg/sparse/row_survey.hpp"

#include "linalg/sparse/row_survey_kernels.hpp"

namespace krylith {

template <Scalar T>
RowSurvey survey_rows(const SparseMatrix<T>& a) {
    Device& device = a.context().device();
    const Communicator& ranks = a.context().ranks();
    const Device::Phase phase(device, "survey");
    const StoredRows stored = a.local().pattern().stored_rows();
    const auto counts = evaluate(device, a.rows(), ClassifyRows<T>{stored, a.local().values()});
    const auto total = [&](double count) { return ranks.sum(static_cast<Index>(count)); };
    const double coupled = std::max(1.0, ranks.sum(counts.coupled));
    const double barriers = ranks.sum(counts.barriers);
    return {total(counts.weak),
            total(counts.dominant),
            total(counts.balanced),
            total(counts.shifted),
            total(counts.empty),
            coupled / ranks.sum(counts.leak),
            1000 * barriers > coupled ? std::pow(10.0, ranks.sum(counts.barrier_digits) / barriers) : 1,
            total(counts.heavy),
            total(counts.damped),
            total(counts.opposed)};
}

#define INSTANTIATE(T) template RowSurvey survey_rows(const SparseMatrix<T>&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
