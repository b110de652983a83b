#pragma once

#include <functional>
#include <memory>

#include "device/stream.hpp"

namespace krylith {

/// How a product is cut up. A tile of C is summed in two parts. For the head of the sum, the tile stays on the device
/// while panels of A and B pass by. For the tail, A stays, and the tile is finished and sent home strip by strip. So
/// only one thin panel travels before the device has work, and one strip after.
struct Tiling {
    Index rows = 0;  ///< of a tile
    Index columns = 0;
    Index first_panel = 0;  ///< its depth, which doubles from panel to panel
    Index panel = 0;        ///< the greatest depth of one; 0 if there is no head
    Index tail = 0;         ///< its depth
    Index strip = 0;        ///< its columns

    /// The largest tiles whose buffers fit `bytes`, on a device that is efficient from this depth on.
    static Tiling fitting(const Product& product, Index depth, std::size_t bytes);
    /// Of all buffers.
    [[nodiscard]] Index entries() const;
};

/// Products of matrices in host memory, of any size, on one device. Uploads, products and downloads each have a
/// stream, so that all three overlap.
class StreamedProduct {
public:
    /// Is given the parts of a product that the device has failed to do, and the reason.
    using Rescue = std::function<void(const Product& part, const char* reason)>;

    /// It takes at most `memory_limit` bytes of the device for tiles, and no more than is free. `depth` replaces the
    /// device's efficient depth, unless it is 0.
    StreamedProduct(Device& device, std::size_t memory_limit, Index depth = 0);

    /// Waits. With a `rescue`, it throws only if the device fails while it overwrites entries that are still needed.
    void multiply(const Product& product, const Rescue& rescue = {});

private:
    template <class T>
    class Pipeline;

    Device& device_;
    std::size_t memory_limit_;
    std::unique_ptr<Stream> compute_;
    std::unique_ptr<Stream> up_;
    std::unique_ptr<Stream> down_;
    Index depth_;
};

}  // namespace krylith
