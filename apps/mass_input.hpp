#pragma once

// The file of --mass. All is collective.

#include "inputs.hpp"
#include "linalg/operator.hpp"

namespace krylith::app {

/// A matrix of the size of `a`, or a vector that holds its diagonal. Nothing without --mass.
std::optional<io::StoredMatrix> find_mass(const Job& job, const io::StoredMatrix& a);

template <class T>
CsrBlock<T> read_mass(const Job& job, const io::StoredMatrix& stored, RowRange rows);

}  // namespace krylith::app
