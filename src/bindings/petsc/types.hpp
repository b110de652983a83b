#pragma once

// The constructors of the two types that are registered as "krylith".

#include "calls.hpp"

namespace krylith::petsc {

constexpr const char* type_name = "krylith";

PetscErrorCode create_ksp(KSP ksp);
PetscErrorCode create_pc(PC pc);

/// Whether a PC solves its system by a complete factorisation.
inline bool is_factorisation(PC pc) { return has_type(pc, {PCLU, PCCHOLESKY}); }

/// Whether a KSP is to take a fixed number of steps, as a smoother does.
bool only_counts_steps(KSP ksp);

}  // namespace krylith::petsc
