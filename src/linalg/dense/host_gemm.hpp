#pragma once

#include <limits>

#include "linalg/dense/gemm.hpp"
#include "linalg/dense/streamed_product.hpp"

namespace krylith {

/// Distributed products of matrices that lie in host memory, on any device. If there are several ranks and all
/// have room, the operands go to the devices, and panels travel between those. Otherwise panels travel between the
/// hosts, and each local product streams through the device.
class HostGemm {
public:
    static constexpr std::size_t no_limit = std::numeric_limits<std::size_t>::max();

    /// `host` has the same ranks as `context`, on the CPU. `memory_limit` caps the bytes taken on each device.
    /// `rescue` finishes the streamed products that a device fails to.
    HostGemm(const Context& context, const Context& host, GemmSettings settings, std::size_t memory_limit = no_limit,
             StreamedProduct::Rescue rescue = {});

    /// The longest block that suits the device.
    [[nodiscard]] Index block() const { return resident_.panel(); }

    /// Collective. Waits. Tells whether the operands were streamed.
    template <Scalar T>
    bool run(const GemmPlan& plan, const GemmTask<T>& task);

    /// Collective. Whether each device has room for its rank's entries, and for what the plan adds to them.
    [[nodiscard]] bool fits(const GemmPlan& plan, Index own_entries, std::size_t entry_bytes) const;
    /// For operands that are on the devices already.
    [[nodiscard]] Gemm& resident() { return resident_; }

private:
    const Context& context_;
    std::size_t memory_limit_;
    std::unique_ptr<Stream> stream_;
    StreamedProduct streamer_;
    Gemm resident_;
    Gemm streamed_;
};

}  // namespace krylith
