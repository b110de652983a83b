#include "strategy/eigenpairs.hpp"

#include "core/errors.hpp"
#include "strategy/krylov_pairs.hpp"

namespace krylith {
namespace {

template <Scalar T>
void check_request(const Pencil<T>& pencil, const EigenRequest<T>& request) {
    const int count = request.count;
    const Index rows = pencil.a().range().global;
    if (count < 1 || count > most_eigenpairs) refuse("--count is {}, but it takes 1 to {}", count, most_eigenpairs);
    if (count > rows) refuse("--count is {}, but a matrix of {} rows has no more eigenvalues than that", count, rows);
    if (pencil.hermitian() &&
        (request.which == Which::largest_imaginary || request.which == Which::smallest_imaginary)) {
        refuse("the matrix is {}, so its eigenvalues are real; let --which rank them by magnitude or by real part",
               is_complex<T> ? "Hermitian" : "symmetric");
    }
}

}  // namespace

template <Scalar T>
Eigenpairs<T> find_eigenpairs(const Pencil<T>& pencil, const Settings& settings, const EigenRequest<T>& request) {
    check_request(pencil, request);
    if (request.shift) return pairs_near_shift(pencil, settings, request);
    return pairs_by_krylov_schur(pencil, settings, request);
}

#define INSTANTIATE(T) \
    template Eigenpairs<T> find_eigenpairs(const Pencil<T>&, const Settings&, const EigenRequest<T>&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
