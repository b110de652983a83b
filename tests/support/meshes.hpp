#pragma once

// The finite-element model problems, whole on every rank.

#include "models/element_problems.hpp"
#include "support/systems.hpp"

namespace krylith::test {

template <class T>
TestMatrix<T> as_test_matrix(const CsrBlock<double>& block) {
    TestMatrix<T> matrix;
    matrix.rows.resize(block.rows());
    for (Index i = 0; i < block.rows(); ++i) {
        for (Index k = block.offsets[i]; k < block.offsets[i + 1]; ++k)
            matrix.rows[i].emplace_back(block.columns[k], T{block.values[k]});
    }
    return matrix;
}

inline ElementSystem whole_element_system(const std::string& kind, Index cells) {
    return element_system(Communicator(MPI_COMM_SELF), kind, cells);
}

}  // namespace krylith::test
