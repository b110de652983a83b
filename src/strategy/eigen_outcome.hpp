#pragma once

// What all runs of Krylov-Schur take from a request, and put in a report.

#include "eigen/krylov_schur.hpp"
#include "strategy/basis_study.hpp"
#include "strategy/eigen_request.hpp"
#include "strategy/pencil.hpp"

namespace krylith {

inline constexpr int largest_subspace = 1000;

inline constexpr const char* badly_scaled_diagnosis =
    "the matrix is badly scaled: rounding in its largest entries hides eigenvalues this small; remove "
    "penalty rows with their columns, or lower the penalty, or name the error that will do by --atol";

/// Refuses a restart length or an iteration limit that cannot serve.
int subspace_size(const Settings& settings, int count, Index rows);

/// Collective. The size to which a subspace may grow. One of all the rows misses nothing.
int largest_growth(const Context& context, const RowRange& rows, std::size_t scalar_bytes);

/// What a run on the adjoint asks for to get the left vectors: a few more, since it may break a tie the other way.
int count_for_adjoint(int count, int size, Index rows);
Which for_adjoint(Which which, bool real_matrix);

/// Collective. The request's starting vectors, in the order in which the rows are stored, with entries of up to
/// about 1.
template <Scalar T>
Vectors<T> uploaded_start(const Pencil<T>& pencil, const EigenRequest<T>& request);

bool met_step_limit(EigenOutcome outcome);

/// Refuses one that the user's units take beyond double precision.
void add_value(EigenReport& report, ComplexDouble value, int exponent);
/// Collective. One for each value. Of a real pencil's conjugate pair, the columns are the parts of the first's vector.
template <Scalar T>
std::vector<PairNorms> measure_pairs(const PairCheck<T>& check, std::span<const ComplexDouble> values, Block<T> x);
/// Collective. Reports up to `count` of the values, which are in the pencil's units, and brings the vectors into the
/// form that Eigenpairs has. They are `orthonormal` under m, or else of any length. False if stiff rows hide the
/// values.
template <Scalar T>
[[nodiscard]] bool add_pairs(Eigenpairs<T>& pairs, const Pencil<T>& pencil, const Settings& settings, int count,
                             std::vector<ComplexDouble> values, bool orthonormal);
/// For the report's values. Where the `known` ones are zero or end, it takes the estimates and says so.
void add_conditions(EigenReport& report, std::span<const double> known, std::span<const double> estimates);
/// Sets how a run ended that has `found` so many values, of which the report has those that were asked for. `which`
/// is empty around a shift.
void conclude(EigenReport& report, EigenOutcome outcome, std::optional<Which> which, std::size_t found);

}  // namespace krylith
