#include "solver/traits.hpp"

#include "linalg/null_space.hpp"

namespace krylith {

template <Scalar T>
Traits traits_of(Matrix<T>& a) {
    const Context& context = a.context();
    const Communicator& ranks = context.ranks();
    Traits traits;
    traits.rows = a.range().global;
    traits.nonzeros = ranks.sum(a.cost().entries);
    traits.ranks = ranks.size();
    traits.on_gpu = std::string_view(context.device_kind()) == "gpu";
    traits.structure = analyse(a);
    const auto* sparse = dynamic_cast<const SparseMatrix<T>*>(&a);
    if (sparse == nullptr) return traits;

    traits.sparse = true;
    traits.survey = survey_rows(*sparse);
    constexpr std::size_t scalars_per_entry_for_amg = 5;
    traits.room_for_amg =
        ranks.all(scalars_per_entry_for_amg * sizeof(T) * a.cost().entries < context.device().free_bytes());
    // A dominant row has a sum, and in a Hermitian matrix so has its column.
    if (!traits.structure.hermitian || traits.survey.dominant == 0) {
        const ConstantNullVectors constant = find_constant_null_vectors(a, traits.structure.hermitian);
        traits.constant_is_null = constant.right;
        traits.columns_cancel = constant.left;
    }
    return traits;
}

#define INSTANTIATE(T) template Traits traits_of(Matrix<T>&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
