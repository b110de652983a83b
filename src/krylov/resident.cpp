#include "krylov/resident.hpp"

#include "linalg/sell/stored_in_slices.hpp"

namespace krylith {

const SellMatrix<double>* resident_matrix(const Operator<double>& a) {
    // A larger matrix would not stay in the cache, and gains more from single precision and from its symmetry.
    constexpr std::size_t most_bytes = 40'000'000;
    const auto* stored = dynamic_cast<const StoredInSlices<double>*>(&a);
    if (stored == nullptr || a.context().device().works_in_host_memory() || a.context().ranks().size() > 1)
        return nullptr;
    const SellPattern& pattern = stored->slices().pattern();
    const std::size_t bytes = pattern.value_count * sizeof(double) + pattern.indices.bytes() + pattern.slices.bytes();
    return pattern.long_count == 0 && bytes <= most_bytes ? &stored->slices() : nullptr;
}

}  // namespace krylith
