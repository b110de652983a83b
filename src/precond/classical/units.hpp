#pragma once

// Classical interpolation takes the constants for smooth. These find out in which sense they are. All is collective.

#include "precond/classical/strength.hpp"

namespace krylith::classical {

/// Means over the rows: see WeighRowSums.
struct Balance {
    double imbalance;
    double excess;
    double opposed;
};

template <class T>
Balance balance_of(const Reading<T>& matrix, const T* diagonal);

/// Gives the matrix units in which its rows come near to summing to zero, unless they do as they are: the units before
/// a scaling of its columns by `factors`, which may be null, or else a relaxed vector. False if it needs none.
template <class T>
bool find_units(Reading<T>& matrix, const T* diagonal, const double* factors);

/// Labels the unknowns of each node, unless only whole rows sum to zero. A block is then one field's, as an element's
/// is in a discontinuous Galerkin method.
template <class T>
void find_components(Reading<T>& matrix, const T* diagonal, int block_size);

}  // namespace krylith::classical
