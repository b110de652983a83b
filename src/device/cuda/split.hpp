#pragma once

#include <cuda_runtime_api.h>

#include "device/stream.hpp"

namespace krylith::cuda {

/// A single-precision product as one real product of 11-bit numbers, c = alpha aᵀ b + beta c. With a = a₁ + a₂ and
/// b = b₁ + b₂, it has three times the depth, and sums a₂b₁ + a₁b₂ + a₁b₁. A complex number
/// becomes a 2 × 2 block of a, and two rows of b and c.
class SplitProduct {
public:
    /// Whether the arithmetic asks for it, the product is large enough to gain, and alpha and beta are real.
    static bool suits(const Product& product);

    explicit SplitProduct(const Product& product);

    [[nodiscard]] std::size_t bytes() const;
    /// Writes the pieces to that much device memory, and returns their product.
    Product split(cudaStream_t stream, char* memory) const;
    /// In half precision the factors are scaled, so alpha and beta are found on the device. They lie side by side.
    static const float* scalars(const char* memory) { return reinterpret_cast<const float*>(memory); }

private:
    [[nodiscard]] Index column_bytes() const;

    const Product& product_;
    Index parts_;  ///< of a number
    Index depth_;  ///< of each piece, which is filled up with zeros
};

}  // namespace krylith::cuda
