#pragma once

#include "linalg/sell/sell_matrix.hpp"
#include "precond/amg/packed_transfer_kernels.hpp"

namespace krylith::amg {

/// A copy of a transfer's interior slices with one word for each entry, which a GPU multiplies in about half the time.
/// Nothing is rounded here: the prolongator of scalar aggregation is made to fit.
class PackedTransfer {
public:
    /// Nothing if an entry does not fit. Waits.
    static std::optional<PackedTransfer> of(Device& device, const SellMatrix<float>& matrix) {
        const SellPattern& pattern = matrix.pattern();
        PackedTransfer packed(device, pattern);
        const PackEntries pack{pattern.stored_rows(), matrix.values(), packed.slices_.data(), packed.words_.data()};
        if (evaluate(device, pattern.padded_rows(), pack) > 0) return {};
        return packed;
    }

    /// As SellMatrix::multiply_interior.
    void multiply_interior(const float* x, const Relax<float>& finish) const {
        device_->run(slices_.size() * slice_rows, MultiplyPacked{slices_.data(), words_.data(), x, finish});
    }

private:
    PackedTransfer(Device& device, const SellPattern& pattern)
        : device_(&device), slices_(device, pattern.slice_count), words_(device, pattern.value_count) {}

    Device* device_;
    Buffer<PackedSlice> slices_;  ///< in the order of the rows
    Buffer<std::uint32_t> words_;
};

}  // namespace krylith::amg
