#include "strategy/traits.hpp"

#include "linalg/null_space.hpp"
#include "precond/direct/factor_choice.hpp"

namespace krylith {

bool Traits::suits_multigrid() const {
    return sparse && room_for_amg && survey.weak <= rows / 100 &&
           std::max(structure.positive_diagonals, structure.negative_diagonals) == rows;
}

bool Traits::looks_elliptic() const {
    return suits_multigrid() && 2 * (survey.balanced - survey.shifted) > rows - fixed_rows;
}

bool Traits::is_easy() const {
    const Index tame = survey.damped + (is_second_order() ? survey.balanced - survey.shifted : 0);
    return is_dominant() || (survey.weak == 0 && 4 * (rows - tame) < rows - fixed_rows);
}

template <Scalar T>
Traits traits_of(const EquilibratedMatrix<T>& matrix) {
    Matrix<T>& a = matrix.scaled();
    const Context& context = a.context();
    const Communicator& ranks = context.ranks();
    Traits traits;
    traits.rows = a.range().global;
    traits.nonzeros = ranks.sum(a.cost().entries);
    traits.ranks = ranks.size();
    traits.on_gpu = std::string_view(context.device_kind()) == "gpu";
    traits.fixed_rows = matrix.equilibration().fixed_rows;
    traits.structure = analyse(a);
    const auto* sparse = dynamic_cast<const SparseMatrix<T>*>(&matrix.for_multigrid());
    if (sparse == nullptr) return traits;

    traits.sparse = true;
    traits.complex = is_complex<T>;
    traits.can_factor = has_mumps() || has_cudss(context);
    traits.survey = survey_rows(*sparse);
    traits.jump = std::max(traits.survey.contrast, matrix.has_jumps() ? matrix.equilibration().free_spread : 1);
    constexpr std::size_t scalars_per_entry_for_amg = 5;
    traits.room_for_amg =
        ranks.all(scalars_per_entry_for_amg * sizeof(T) * a.cost().entries < context.device().free_bytes());
    // A dominant row has a sum, and in a Hermitian matrix so has its column.
    const bool hermitian = traits.structure.hermitian && matrix.equilibration().kind != Equilibration<T>::Kind::general;
    if (traits.fixed_rows == 0 && (!hermitian || traits.survey.dominant == 0)) {
        const NullSides constant = find_constant_null_vectors(matrix.given(), hermitian);
        traits.constant_is_null = constant.right;
        traits.columns_cancel = constant.left;
    }
    return traits;
}

template <Scalar T>
void foresee_factors(const EquilibratedMatrix<T>& matrix, Traits& traits, bool thorough) {
    const auto& a = dynamic_cast<const SparseMatrix<T>&>(matrix.scaled());
    try {
        if (!traits.fill) traits.fill = estimate_fill(a);
    } catch (const MachineError& error) {
        if (!error.on_every_rank()) throw;
        const auto n = static_cast<double>(traits.rows);
        traits.fill = {n * n / 2, n * n * n / 6};
    }
    if (thorough) traits.with_cudss = takes_cudss(a.context(), traits.factor_work(), traits.ranks);
}

#define INSTANTIATE(T)                                       \
    template Traits traits_of(const EquilibratedMatrix<T>&); \
    template void foresee_factors(const EquilibratedMatrix<T>&, Traits&, bool);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
