// What stands in a build without the CUDA toolkit for precond/direct/cuda/cudss_factors.cpp.
#include "core/errors.hpp"
#include "precond/direct/factors.hpp"

#if !KRYLITH_WITH_CUDA
namespace krylith {

bool has_cudss(const Context& /*context*/) { return false; }

template <Scalar T>
std::unique_ptr<Factors<T>> analyse_with_cudss(const Context& /*context*/, const LocalCsr<T>& /*a*/,
                                               const FactorSpec& /*spec*/, Dissection& /*order*/) {
    fail("this build has no CUDA support");
}

#define INSTANTIATE(T)                                                                                             \
    template std::unique_ptr<Factors<T>> analyse_with_cudss(const Context&, const LocalCsr<T>&, const FactorSpec&, \
                                                            Dissection&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
#endif
