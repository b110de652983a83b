#pragma once

#include <functional>
#include <memory>

#include "device/device.hpp"
#include "device/matrix_view.hpp"

namespace krylith {

/// How a GPU multiplies single-precision numbers. The CPU, and double precision, are always exact.
enum class Arithmetic {
    exact,
    tf32,        ///< factors rounded to 11 bits, on tensor cores
    split_tf32,  ///< each factor is the sum of two TF32 numbers: three products, about 21 bits
    split_half,  ///< the same in half precision, at twice the rate; entries below 2⁻¹⁷ of a factor's largest lose bits
};

/// c = alpha op(a) op(b) + beta c. With beta = 0, c may start unset.
struct Product {
    AnyMatrix a;
    AnyMatrix b;
    AnyMatrix c;
    ComplexDouble alpha = 1;
    ComplexDouble beta = 0;
    Op op_a = Op::none;
    Op op_b = Op::none;
    Arithmetic arithmetic = Arithmetic::exact;
    int spare_multiprocessors = 0;  ///< left to the work of other streams

    [[nodiscard]] Index depth() const { return op_a == Op::none ? a.columns : a.rows; }
};

/// What to do to b with a triangle of t.
enum class Triangle {
    unit_lower,          ///< b = L⁻¹ b
    upper,               ///< b = U⁻¹ b
    upper_behind,        ///< b = b U⁻¹
    unit_lower_adjoint,  ///< b = L⁻ᴴ b
    upper_adjoint,       ///< b = U⁻ᴴ b
};

constexpr bool is_lower(Triangle triangle) {
    return triangle == Triangle::unit_lower || triangle == Triangle::unit_lower_adjoint;
}
constexpr bool is_adjoint(Triangle triangle) {
    return triangle == Triangle::unit_lower_adjoint || triangle == Triangle::upper_adjoint;
}

/// A point in a stream's work. An empty event lies in the past.
class RecordedEvent {
public:
    virtual ~RecordedEvent() = default;
    /// Waits for both.
    [[nodiscard]] virtual double seconds_since(const RecordedEvent& earlier) const = 0;
};
using Event = std::shared_ptr<const RecordedEvent>;

namespace cuda {
template <class K>
void launch_entries(void* handle, Index rows, Index columns, const K& kernel);
}

/// Dense linear algebra on a device. A stream's work runs in order, and beside that of other streams; on the CPU all
/// of it runs at once. Device memory comes and goes in the order of the main stream, so another stream follows that one
/// before it uses a new buffer, and is followed by it before the buffer is released. Empty matrices are allowed.
class Stream {
public:
    enum class Kind {
        main,  ///< in order with the device's own kernels
        side,  ///< goes first where both want the device
    };

    static std::unique_ptr<Stream> make(Device& device, Kind kind);
    Stream(const Stream&) = delete;
    Stream& operator=(const Stream&) = delete;
    virtual ~Stream() = default;

    [[nodiscard]] Device& device() const { return device_; }
    /// Null on the CPU. For NCCL.
    [[nodiscard]] void* handle() const { return handle_; }
    /// Whether the device can work on host memory where it lies.
    [[nodiscard]] bool reaches_host_memory() const { return handle_ == nullptr; }
    /// The inner dimension from which a product runs at nearly its full rate.
    [[nodiscard]] virtual Index efficient_depth() const = 0;

    virtual void multiply(const Product& product) = 0;
    virtual void solve(Triangle triangle, AnyMatrix t, AnyMatrix b) = 0;
    /// LU with partial pivoting of a matrix that is not wide, in place. As in LAPACK, step j swaps rows j and
    /// pivots[j] - 1, and a zero pivot does not stop it.
    virtual void factor(AnyMatrix a, Index* pivots) = 0;
    /// The same for a panel whose factors will be refined. A GPU picks single-precision pivots by tournaments, so
    /// entries of L may exceed 1 somewhat.
    virtual void factor_quickly(AnyMatrix a, Index* pivots, Arithmetic /*arithmetic*/) { factor(a, pivots); }

    virtual void copy(AnyMatrix to, AnyMatrix from) = 0;
    /// A copy that is several times slower, and leaves most of a GPU to the work of another stream.
    virtual void copy_in_background(AnyMatrix to, AnyMatrix from) { copy(to, from); }
    virtual void zero(AnyMatrix matrix) = 0;
    /// Host memory must stay as it is until the stream has got this far. Pageable memory is passed through pinned
    /// buffers by several threads, for which the host waits.
    virtual void upload(AnyMatrix to, AnyMatrix from) = 0;
    virtual void download(AnyMatrix to, AnyMatrix from) = 0;

    /// Calls kernel(i, j) for each entry of a matrix. See device/cuda/launch_entries.cuh.
    template <class K>
    void for_each(Index rows, Index columns, const K& kernel) {
        if (rows == 0 || columns == 0) return;
        if constexpr (with_cuda) {
            if (handle_ != nullptr) return cuda::launch_entries(handle_, rows, columns, kernel);
        }
        share_columns(rows, columns, [&](Index first, Index end) {
            const K own = kernel;
            for (Index j = first; j < end; ++j) {
                for (Index i = 0; i < rows; ++i) own(i, j);
            }
        });
    }

    [[nodiscard]] virtual Event record() = 0;
    /// Makes later work wait for an event of another stream.
    virtual void await(const Event& event) = 0;
    void follow(Stream& leader) { await(leader.record()); }

protected:
    Stream(Device& device, void* handle) : device_(device), handle_(handle) {}

    /// Shares the columns of a matrix among the host's threads.
    void share_columns(Index rows, Index columns, const std::function<void(Index, Index)>& work) const;
    void copy_on_host(AnyMatrix to, AnyMatrix from) const;

private:
    Device& device_;
    void* handle_;
};

namespace cpu {
inline constexpr Index efficient_depth = 512;
std::unique_ptr<Stream> make_stream(Device& device);
}  // namespace cpu
namespace cuda {
inline constexpr Index efficient_depth = 4096;
std::unique_ptr<Stream> make_stream(Device& device, Stream::Kind kind);
}  // namespace cuda

}  // namespace krylith
