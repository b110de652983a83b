#include "linalg/dense/streamed_product.hpp"

#include <bit>
#include <deque>
#include <vector>

#include "core/errors.hpp"
#include "device/buffer.hpp"
#include "linalg/dense/copy_kernels.hpp"

namespace krylith {
namespace {

constexpr Index ring_slots = 3;

/// Room for a matrix or its transpose.
Index room_for(Index first, Index second) {
    return std::max(padded_stride(first) * second, padded_stride(second) * first);
}

/// Buffers that are used in turn, each with the event after which it is free.
template <class T>
class Ring {
public:
    struct Slot {
        Buffer<T> memory;
        Event free;

        [[nodiscard]] MatrixView<T> shaped_like(MatrixView<T> host) const {
            return {memory.data(), host.rows, host.columns, padded_stride(host.rows)};
        }
    };

    Ring() = default;
    Ring(Device& device, Index slots, Index entries) {
        for (Index slot = 0; slot < slots; ++slot) slots_.push_back({Buffer<T>(device, entries), {}});
    }

    Slot& next() { return slots_[turn_++ % slots_.size()]; }

private:
    std::vector<Slot> slots_;
    std::size_t turn_ = 0;
};

/// A rectangle of C.
struct Patch {
    Index top;
    Index left;
    Index rows;
    Index columns;
};

/// The terms from `first` up to `end` of the sums in a patch.
template <class T>
Product part_of(Product product, Patch patch, Index first, Index end) {
    const auto a = product.a.as<T>();
    const auto b = product.b.as<T>();
    product.a = product.op_a == Op::none ? a.part(patch.top, first, patch.rows, end - first)
                                         : a.part(first, patch.top, end - first, patch.rows);
    product.b = product.op_b == Op::none ? b.part(first, patch.left, end - first, patch.columns)
                                         : b.part(patch.left, first, patch.columns, end - first);
    product.c = product.c.as<T>().part(patch.top, patch.left, patch.rows, patch.columns);
    return product;
}

// At a side of four times the depth, a panel takes twice as long to multiply as to upload, so the next may be twice as
// deep. The head then has time left to upload A for a tail of twice its depth, which hides C's way in both directions.
Tiling scaled_to(const Product& product, Index depth) {
    const auto grain = static_cast<Index>(std::bit_floor<std::size_t>(std::max<Index>(1, depth / 32)));
    const auto rounded = [&](Index length) { return ceil_divide(std::max<Index>(length, 1), grain) * grain; };
    const auto side = [&](Index length) {
        return std::min(length, rounded(ceil_divide(length, ceil_divide(length, 4 * depth))));
    };
    const Index k = product.depth();
    Tiling tiling{.rows = side(product.c.rows), .columns = side(product.c.columns)};
    tiling.tail = 2 * k < depth ? k : std::min({k, rounded(2 * k / 3), 3 * rounded(depth)});
    tiling.panel = std::min(k - tiling.tail, rounded(depth / 2));
    tiling.first_panel = std::min(tiling.panel, rounded(depth / 16));
    const Index widest = ceil_divide(depth * depth, tiling.rows);
    tiling.strip = std::min(tiling.columns, rounded(std::clamp(tiling.columns / 8, widest / 16, widest)));
    return tiling;
}

}  // namespace

Tiling Tiling::fitting(const Product& product, Index depth, std::size_t bytes) {
    for (; depth > 0; depth = depth * 7 / 8) {
        const Tiling tiling = scaled_to(product, depth);
        if (static_cast<std::size_t>(tiling.entries() * product.c.entry_bytes()) <= bytes) return tiling;
    }
    fail("{} bytes of device memory are too few for a product", bytes);
}

Index Tiling::entries() const {
    return (panel > 0 ? padded_stride(rows) * columns : 0) + room_for(rows, tail) +
           ring_slots *
               (room_for(rows, panel) + room_for(columns, panel) + room_for(strip, tail) + padded_stride(rows) * strip);
}

template <class T>
class StreamedProduct::Pipeline {
public:
    Pipeline(StreamedProduct& streams, const Product& product)
        : device_(streams.device_),
          compute_(*streams.compute_),
          up_(*streams.up_),
          down_(*streams.down_),
          product_(product),
          head_(product.depth()) {}

    /// Tries smaller tiles if another process takes the memory first.
    void reserve(Index depth, std::size_t memory_limit) {
        constexpr int attempts = 3;
        for (int attempt = 1;; ++attempt) {
            tiling_ = Tiling::fitting(product_, depth, std::min(memory_limit, device_.free_bytes() / 10 * 8));
            try {
                return allocate();
            } catch (const MachineError&) {
                if (attempt == attempts) throw;
                memory_limit = tiling_.entries() * sizeof(T) / 2;
            }
        }
    }

    void run() {
        std::vector<Patch> tiles;
        for (Index left = 0; left < product_.c.columns; left += tiling_.columns) {
            const Index right = std::min(left + tiling_.columns, product_.c.columns);
            for (Index top = 0; top < product_.c.rows; top += tiling_.rows) {
                const Index rows = std::min(tiling_.rows, product_.c.rows - top);
                tiles.push_back({top, left, rows, right - left});
                for (const Patch& strip : strips_of(tiles.back())) unfinished_.push_back(strip);
            }
        }
        up_.follow(compute_);
        for (const Patch& tile : tiles) finish(tile, sum_head(tile));
        while (!built_.empty()) send_home();
        settle();
    }

    /// After an exception. Gives the parts that are still to do, and throws if those cannot be told.
    std::vector<Product> abandon(const char* reason) {
        try {
            settle();
        } catch (const MachineError&) {
            spoilt_ = spoilt_ || begun_;
        }
        if (spoilt_ && product_.beta != ComplexDouble(0)) fail("{}, while C was being overwritten", reason);
        if (spoilt_ || !begun_) return {product_};
        std::vector<Product> parts;
        for (const Patch& strip : unfinished_) parts.push_back(part_of<T>(product_, strip, 0, product_.depth()));
        return parts;
    }

private:
    using Slot = typename Ring<T>::Slot;

    struct Buffers {
        Buffer<T> tile;
        Ring<T> a_panels;
        Ring<T> b_panels;
        Ring<T> a_tail;
        Ring<T> b_strips;
        Ring<T> c_strips;
    };

    struct BuiltStrip {
        Slot* slot;
        MatrixView<T> home;
        Event built;
    };

    void allocate() {
        const Tiling& t = tiling_;
        head_ = product_.depth() - t.tail;
        Buffers fresh;
        fresh.tile = Buffer<T>(device_, head_ > 0 ? padded_stride(t.rows) * t.columns : 0);
        fresh.a_panels = Ring<T>(device_, ring_slots, room_for(t.rows, t.panel));
        fresh.b_panels = Ring<T>(device_, ring_slots, room_for(t.columns, t.panel));
        fresh.a_tail = Ring<T>(device_, 1, room_for(t.rows, t.tail));
        fresh.b_strips = Ring<T>(device_, ring_slots, room_for(t.strip, t.tail));
        fresh.c_strips = Ring<T>(device_, ring_slots, padded_stride(t.rows) * t.strip);
        buffers_ = std::move(fresh);
    }

    [[nodiscard]] std::vector<Patch> strips_of(Patch tile) const {
        std::vector<Patch> strips;
        for (Index done = 0; done < tile.columns; done += tiling_.strip) {
            strips.push_back({tile.top, tile.left + done, tile.rows, std::min(tiling_.strip, tile.columns - done)});
        }
        return strips;
    }

    MatrixView<T> sum_head(Patch tile) {
        const MatrixView<T> sum{buffers_.tile.data(), tile.rows, tile.columns, padded_stride(tile.rows)};
        Index depth = tiling_.first_panel;
        for (Index first = 0; first < head_; first += depth, depth = std::min(2 * depth, tiling_.panel)) {
            Product step = part_of<T>(product_, tile, first, std::min(first + depth, head_));
            Slot& a = buffers_.a_panels.next();
            Slot& b = buffers_.b_panels.next();
            step.a = fetch(a, step.a);
            step.b = fetch(b, step.b);
            step.c = sum;
            step.beta = first == 0 ? 0 : 1;
            compute_.follow(up_);
            compute_.multiply(step);
            a.free = b.free = compute_.record();
            if (!built_.empty()) send_home();
        }
        return sum;
    }

    void finish(Patch tile, MatrixView<T> head_sum) {
        const T beta = from_parts<T>(product_.beta.re, product_.beta.im);
        Slot& a = buffers_.a_tail.next();
        const MatrixView<T> a_tail = fetch(a, part_of<T>(product_, tile, head_, product_.depth()).a);
        for (const Patch& strip : strips_of(tile)) {
            Product step = part_of<T>(product_, strip, head_, product_.depth());
            const MatrixView<T> home = step.c.as<T>();
            Slot& b = buffers_.b_strips.next();
            Slot& c = buffers_.c_strips.next();
            step.a = a_tail;
            step.b = fetch(b, step.b);
            step.c = beta == T(0) ? c.shaped_like(home) : fetch(c, home);
            compute_.await(c.free);
            compute_.follow(up_);
            if (head_ > 0) {
                const MatrixView<T> so_far = head_sum.part(0, strip.left - tile.left, strip.rows, strip.columns);
                compute_.for_each(strip.rows, strip.columns, ScatterEntries<T>{step.c.as<T>(), so_far, {}, {}, beta});
                step.beta = 1;
            }
            compute_.multiply(step);
            a.free = b.free = compute_.record();
            built_.push_back({&c, home, b.free});
            // A download to pageable memory holds up the host, so the device first gets all the work it can take.
            if (std::ssize(built_) == ring_slots) send_home();
        }
    }

    MatrixView<T> fetch(const Slot& slot, AnyMatrix host) {
        const MatrixView<T> copy = slot.shaped_like(host.as<T>());
        up_.await(slot.free);
        up_.upload(copy, host);
        return copy;
    }

    void send_home() {
        const BuiltStrip strip = built_.front();
        down_.await(strip.built);
        begun_ = spoilt_ = true;
        down_.download(strip.home, strip.slot->shaped_like(strip.home));
        spoilt_ = false;
        built_.pop_front();
        unfinished_.pop_front();
        strip.slot->free = down_.record();
    }

    void settle() {
        compute_.follow(up_);
        compute_.follow(down_);
        device_.wait();
    }

    Device& device_;
    Stream& compute_;
    Stream& up_;
    Stream& down_;
    Product product_;
    Tiling tiling_;
    Index head_;  ///< its depth
    Buffers buffers_;
    std::deque<BuiltStrip> built_;
    std::deque<Patch> unfinished_;
    bool begun_ = false;   ///< whether C has been written to
    bool spoilt_ = false;  ///< whether it may hold entries that are neither the old nor the new ones
};

StreamedProduct::StreamedProduct(Device& device, std::size_t memory_limit, Index depth)
    : device_(device),
      memory_limit_(memory_limit),
      compute_(Stream::make(device, Stream::Kind::main)),
      up_(Stream::make(device, Stream::Kind::side)),
      down_(Stream::make(device, Stream::Kind::side)),
      depth_(depth > 0 ? depth : compute_->efficient_depth()) {}

void StreamedProduct::multiply(const Product& product, const Rescue& rescue) {
    if (product.c.empty()) return;
    product.c.visit([&]<class T>(MatrixView<T> /*c*/) {
        Pipeline<T> pipeline(*this, product);
        try {
            pipeline.reserve(depth_, memory_limit_);
            pipeline.run();
        } catch (const std::exception& error) {
            const std::vector<Product> parts = pipeline.abandon(error.what());
            if (!rescue) throw;
            for (const Product& part : parts) rescue(part, error.what());
        }
    });
}

}  // namespace krylith
