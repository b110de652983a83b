#pragma once

#include "linalg/structure.hpp"
#include "precond/direct/factors.hpp"
#include "precond/preconditioner.hpp"

namespace krylith {

/// The ways to factor one matrix, from the fastest to the safest.
struct FactorChoice {
    std::vector<FactorSpec> in_order;
    bool may_narrow = false;  ///< to single precision, if memory is short
};

/// The options that concern it.
std::vector<OptionSpec> factor_options();

/// What the choice rests on.
struct FactorTraits {
    FactorWork work;
    Structure structure;
    bool singular;  ///< as far as is known
    bool mild;      ///< in its condition, as far as its rows tell
};

/// Collective.
template <Scalar T>
FactorTraits factor_traits(const PreconditionerInput<T>& input);

/// Collective. Unless the matrix is `shared`, each rank has one of its own. Refuses if there is no library, or not the
/// one that the spec names.
FactorChoice choose_factors(const Context& context, const SolverSpec& spec, const FactorTraits& traits, bool shared);

/// Whether factors that were chosen for one structure suit the other.
inline bool keeps_symmetry(const Structure& before, const Structure& now) {
    return (now.symmetric || !before.symmetric) && (now.hermitian || !before.hermitian);
}

/// Collective. Whether that choice would be cuDSS, which is loaded only if it is worth having.
bool takes_cudss(const Context& context, const FactorWork& work, int sharers);

/// What that choice is likely to cost.
FactorSeconds likely_seconds(const FactorWork& work, int ranks, bool with_cudss);

}  // namespace krylith
