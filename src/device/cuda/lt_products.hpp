#pragma once

#include <cublasLt.h>

#include <array>
#include <map>

#include "device/cuda/library_types.hpp"
#include "device/stream.hpp"

namespace krylith::cuda {

/// Matrix products on one stream through cuBLASLt, whose choice of kernel is kept for each shape.
class LtProducts {
public:
    LtProducts(Device& device, cudaStream_t stream)
        : device_(device), stream_(stream), workspace_(device, stream), pieces_(device, stream) {}

    /// No dimension may be zero.
    void multiply(cublasHandle_t blas, const Product& product);

private:
    using Layout = Owned<cublasLtMatrixLayout_t, cublasLtMatrixLayoutDestroy>;
    struct Choice {
        Owned<cublasLtMatmulDesc_t, cublasLtMatmulDescDestroy> description;
        std::array<Layout, 3> layouts;
        cublasLtMatmulAlgo_t algorithm;
    };
    /// All that the choice depends on.
    using Shape = std::array<Index, 14>;

    /// With `split_half`, a and b hold halves, and `scalars` has alpha and beta on the device.
    void run(cublasLtHandle_t handle, const Product& product, const float* scalars);
    [[nodiscard]] Choice choose(cublasLtHandle_t handle, const Product& product) const;

    Device& device_;
    cudaStream_t stream_;
    Workspace workspace_;
    Workspace pieces_;
    std::map<Shape, Choice> choices_;
};

}  // namespace krylith::cuda
