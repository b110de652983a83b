#include <algorithm>

#include "bindings/c_handle.hpp"

namespace krylith {
namespace {

using Complex = std::complex<double>;

/// The shift and the eigenvalues are of the type Value, and the eigenvectors of the type V.
template <class V, class Value, class T>
void find(krylith_solver& handle, Eigensolver<T>& solver, Index rows, int count, const char* which, const Value* shift,
          Value* values, void* vectors) {
    const Communicator& ranks = handle.ranks;
    handle.forget_report();
    const bool wants_vectors = ranks.any(vectors != nullptr);
    const auto [found, columns] = agreed(ranks, [&] {
        if (std::is_same_v<Value, double> && !solver.hermitian())
            refuse("the problem is not Hermitian, so its eigenvalues need a complex array, as krylith_eigs takes");
        return std::pair{array_at<Value>(ranks, "the eigenvalues", values, count),
                         array_at<V>(ranks, "the eigenvectors", vectors, wants_vectors ? rows : 0, count)};
    });
    solver.set_shift(shift != nullptr ? std::optional<Complex>(*shift) : std::nullopt);
    const char* word = which != nullptr && *which != 0 ? which : "auto";
    EigenReport report = wants_vectors ? solver.solve(count, word, columns) : solver.solve(count, word);
    report.values.resize(count, NAN);
    if constexpr (std::is_same_v<Value, double>) {
        std::ranges::transform(report.values, found.begin(), [](Complex value) { return value.real(); });
    } else {
        std::ranges::copy(report.values, found.begin());
    }
    conclude(report, handle);
}

}  // namespace
}  // namespace krylith

using namespace krylith;

krylith_status krylith_set_start(krylith_solver* solver, int64_t rows, int count, const void* vectors) {
    return with_solver(solver, [&]<class T>(Eigensolver<T>& typed) {
        typed.set_start(checked<T>(solver->ranks, "the starting vectors", vectors, rows, count), count);
    });
}

krylith_status krylith_eigsh(krylith_solver* solver, int64_t rows, int count, const char* which, const double* shift,
                             double* values, void* vectors) {
    return with_solver(solver, [&]<class T>(Eigensolver<T>& typed) {
        find<T>(*solver, typed, rows, count, which, shift, values, vectors);
    });
}

krylith_status krylith_eigs(krylith_solver* solver, int64_t rows, int count, const char* which, const void* shift,
                            void* values, void* vectors) {
    return with_solver(solver, [&]<class T>(Eigensolver<T>& typed) {
        find<Complex>(*solver, typed, rows, count, which, static_cast<const Complex*>(shift),
                      static_cast<Complex*>(values), vectors);
    });
}
