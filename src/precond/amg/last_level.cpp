#include "precond/amg/last_level.hpp"

#include "device/cpu/pseudo_inverse.hpp"

namespace krylith::amg {
namespace {

/// Below this part of the largest, a singular value is what rounding on the way down left of a zero.
constexpr double negligible = 1e-10;

}  // namespace

template <class T>
LocalCsr<T> invert(Device& device, const LocalCsr<T>& a, const Buffer<T>& weights, const std::vector<double>& noise) {
    const Index n = a.rows();
    std::vector<double> scales;
    for (const T weight : weights.download()) scales.push_back(std::sqrt(magnitude(weight)));
    const std::vector<Index> stored_offsets = a.offsets.download();
    const std::vector<LocalIndex> stored_columns = a.columns.download();
    const std::vector<T> stored_values = a.values.download();
    // Row by row, so LAPACK sees the transpose, and its inverse comes back row by row too.
    std::vector<T> full(n * n, T{0});
    for (Index i = 0; i < n; ++i) {
        for (Index k = stored_offsets[i]; k < stored_offsets[i + 1]; ++k) {
            full[i * n + stored_columns[k]] = stored_values[k] * (scales[i] * scales[stored_columns[k]]);
        }
    }
    double least = negligible;
    for (Index i = 0; i < std::ssize(noise); ++i) least = std::max(least, noise[i] * squared(scales[i]));
    if (n > 0) full = cpu::pseudo_inverse(std::move(full), static_cast<int>(n), least);

    std::vector<Index> offsets{0};
    std::vector<LocalIndex> columns;
    for (Index i = 0; i < n; ++i) {
        for (LocalIndex j = 0; j < n; ++j) {
            full[i * n + j] = full[i * n + j] * (scales[i] * scales[j]);
            columns.push_back(j);
        }
        offsets.push_back(std::ssize(columns));
    }
    return {{device, offsets}, {device, columns}, {device, full}, static_cast<LocalIndex>(n), 0};
}

#define INSTANTIATE(T) \
    template LocalCsr<T> invert(Device&, const LocalCsr<T>&, const Buffer<T>&, const std::vector<double>&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith::amg
