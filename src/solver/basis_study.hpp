#pragma once

#include "solver/settings.hpp"
#include "solver/system.hpp"

namespace krylith {

/// How good a basis came out, and what it cost.
struct BasisFindings {
    double orthogonality_loss = 0;  ///< ‖VᴴV - I‖, in the Frobenius norm
    double relation_error = 0;      ///< ‖A V[:, :m] - V H‖ / ‖H‖, in the same
    MessageCounts messages;
    double setup_seconds = 0;
    double build_seconds = 0;
    std::vector<std::string> notes;
};

template <class T>
struct BuiltBasis {
    BasisFindings findings;
    DenseBlock<T> vectors;      ///< the user's rows of V, if asked for; first_row is left to the caller
    std::vector<T> hessenberg;  ///< row by row, in the user's units
};

/// The basis that --basis names or, for auto, the one that the cost model finds cheapest. Collective.
template <Scalar T>
BasisSettings choose_basis(const System<T>& system, const Settings& settings, int size);

/// Collective. Builds A V[:, :size] = V H from b, the user's rows in host memory, and checks it by real products.
template <Scalar T>
BuiltBasis<T> build_basis(const System<T>& system, const BasisSettings& basis, const T* b, int size, bool keep_vectors);

}  // namespace krylith
