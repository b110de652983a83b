#pragma once

#include "linalg/equilibrated_matrix.hpp"
#include "linalg/sparse/row_survey.hpp"
#include "linalg/structure.hpp"
#include "precond/preconditioner.hpp"

namespace krylith {

/// The kind of problem that a matrix was found to be, by the preconditioner for it.
struct Recognition {
    /// Among the attempts. A first one may still follow a small factorisation, but not one that the user's hints serve.
    enum class Place { after_jacobi, first, hinted };

    const PreconditionerType* preconditioner = nullptr;  ///< null if there is none for this kind
    std::string evidence{};                              ///< as a clause
    Place place = Place::after_jacobi;
    bool high_order = false;
};

/// What the automatic choice knows of a system and its machine. The same on every rank.
struct Traits {
    Index rows = 0;
    Index nonzeros = 0;
    int ranks = 1;
    bool sparse = false;
    bool on_gpu = false;
    bool room_for_amg = false;
    bool has_near_null = false;     ///< from the user
    Index fixed_rows = 0;           ///< that were taken out of the system
    Structure structure{};          ///< of the scaled matrix
    RowSurvey survey{};             ///< of the sparse one that multigrid would get
    double jump = 1;                ///< the largest of a coefficient, where the rows nearly sum to zero
    bool constant_is_null = false;  ///< A 1 = 0
    bool columns_cancel = false;    ///< 1ᴴA = 0
    bool complex = false;
    bool can_factor = false;  ///< there is a sparse direct solver
    Recognition recognised{};
    // These two cost time, and are found only once they matter.
    std::optional<FillEstimate> fill{};
    std::optional<bool> with_cudss{};

    /// Without an estimate, the least that it can be.
    [[nodiscard]] FactorWork factor_work() const {
        const auto entries = static_cast<double>(nonzeros);
        return {static_cast<double>(rows), entries, fill.value_or(FillEstimate{entries / 2, entries}),
                structure.symmetric, complex};
    }
    [[nodiscard]] bool weak_diagonal() const { return survey.weak > 0 && !structure.may_be_definite; }
    /// The diagonal is strong and of one sign, and there is room.
    [[nodiscard]] bool suits_multigrid() const;
    /// Most rows also sum to nearly zero.
    [[nodiscard]] bool looks_elliptic() const;
    [[nodiscard]] bool is_second_order() const { return 2 * survey.heavy < rows - fixed_rows; }
    [[nodiscard]] bool is_dominant() const { return survey.dominant >= rows - rows / 100; }
    /// Dominant, like a mass matrix, or plainly elliptic.
    [[nodiscard]] bool is_easy() const;
};

/// Collective. A few products and passes over the matrix, all on the device.
template <Scalar T>
Traits traits_of(const EquilibratedMatrix<T>& matrix);

/// Collective. Adds the fill, and `with_cudss` if it is `thorough`. If memory is too short for that, the matrix passes
/// for one that fills in wholly.
template <Scalar T>
void foresee_factors(const EquilibratedMatrix<T>& matrix, Traits& traits, bool thorough);

}  // namespace krylith
