#include "precond/maxwell/recognise.hpp"

#include "precond/maxwell/recognise_kernels.hpp"
#include "precond/maxwell/zone.hpp"

namespace krylith::maxwell {

template <Scalar T>
bool looks_like_curl_curl(const SparseMatrix<T>& a) {
    constexpr Index longest_mean_row = 36;  // hexahedra have 33 entries
    constexpr Index sample_size = 96;
    constexpr int steps = 2;  // a rank may hold the edges of one direction alone
    const Workers workers(a.context());
    const Device::Phase phase(workers.device(), "recognise edges");
    if (workers.ranks().sum(a.cost().entries) > longest_mean_row * a.range().global) return false;
    const Zone zone = Zone::around(real_form(a, nullptr).matrix, steps);
    const Index samples = ceil_divide(sample_size * a.rows(), std::max<Index>(1, a.range().global));
    const Buffer<Star> found = workers.allocate<Star>(2 * samples);
    run_searches(workers, samples, SearchBothEnds{zone.matrix.view(), zone.scales.data(), a.rows(), found.data()});
    // For waves the quotient goes as -(k h)². At this bound a cube is about a wavelength across.
    const double least_quotient = -5 / std::pow(static_cast<double>(a.range().global), 2.0 / 3);
    const auto counts = workers.reduce(samples, CountEdges{found.data()});
    return counts.edges > 0.1 * counts.samples && counts.negative_quotients > least_quotient * counts.edges;
}

#define INSTANTIATE(T) template bool looks_like_curl_curl(const SparseMatrix<T>&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith::maxwell
