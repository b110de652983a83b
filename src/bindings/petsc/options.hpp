#pragma once

// Krylith's options in PETSc's spelling: --amg.coarse-rows is -krylith_amg_coarse_rows, after the solver's prefix.

#include "calls.hpp"

namespace krylith::petsc {

/// Whether -krylith_everywhere is set.
bool is_everywhere();

/// The whole of the object's database, as on a command line.
std::string all_options(void* object);

/// Those under the object's prefix. With -krylith_everywhere, those without a prefix are their defaults.
Options options_of(void* object);

/// A message of the library's, with the options and hints that it names as a user of PETSc gives them.
std::string in_petsc_words(std::string_view message, const std::string& prefix);

}  // namespace krylith::petsc
