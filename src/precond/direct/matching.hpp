#pragma once

#include "precond/direct/host_csr.hpp"

namespace krylith {

/// An order of the rows that puts large entries on the diagonal, and scalings by powers of two after which
/// no entry is much above 1. If every row is matched, the new diagonal is near 1 too.
struct Matching {
    std::vector<LocalIndex> row_of_column;
    std::vector<double> row_scaling;  ///< by the rows' old numbers
    std::vector<double> column_scaling;
    LocalIndex unmatched = 0;  ///< rows that got a zero diagonal; with any, the matrix is singular
};

/// Maximises the product of the diagonal's magnitudes.
template <Scalar T>
Matching match(const HostCsr<T>& a);

}  // namespace krylith
