#include <array>
#include <limits>
#include <optional>
#include <vector>

#include "core/errors.hpp"
#include "device/cuda/entrywise.hpp"
#include "device/cuda/lt_products.hpp"
#include "device/cuda/small_triangle.hpp"
#include "device/cuda/strip_lu.hpp"
#include "device/cuda/wait.hpp"

namespace krylith::cuda {

void check(cusolverStatus_t status, const char* operation) {
    if (status == CUSOLVER_STATUS_SUCCESS) return;
    fail("{} failed in cuSOLVER with status {}", operation, static_cast<int>(status));
}

namespace {

class GpuEvent final : public RecordedEvent {
public:
    GpuEvent(Device& gpu, cudaStream_t stream) : gpu_(gpu) {
        cudaEvent_t created = nullptr;
        check(cudaEventCreate(&created), "creating an event");
        event_.reset(created);
        check(cudaEventRecord(created, stream), "ordering two streams");
    }

    static cudaEvent_t event_of(const RecordedEvent& event) {
        return dynamic_cast<const GpuEvent&>(event).event_.get();
    }

    [[nodiscard]] double seconds_since(const RecordedEvent& earlier) const override {
        float milliseconds = 0;
        wait_for(gpu_, event_of(earlier), "a kernel or a copy");
        wait_for(gpu_, event_.get(), "a kernel or a copy");
        check(cudaEventElapsedTime(&milliseconds, event_of(earlier), event_.get()), "reading a timer");
        return milliseconds / 1e3;
    }

private:
    Device& gpu_;
    OwnedEvent event_;
};

cudaPointerAttributes attributes_of(const void* memory) {
    cudaPointerAttributes attributes{};
    check(cudaPointerGetAttributes(&attributes, memory), "examining an address");
    return attributes;
}

bool is_pageable(const void* memory) { return attributes_of(memory).type == cudaMemoryTypeUnregistered; }

bool fits_int(const AnyMatrix& matrix) {
    return std::max(matrix.stride, matrix.columns) <= std::numeric_limits<int>::max();
}

class GpuStream final : public Stream {
public:
    /// Without a stream of its own, it is the main stream.
    GpuStream(Device& owner, OwnedStream own)
        : Stream(owner, own ? own.get() : owner.queue()->stream()),
          own_stream_(std::move(own)),
          stream_(static_cast<cudaStream_t>(handle())),
          products_(owner, stream_),
          workspace_(owner, stream_) {}

    // The workspaces are released in the order of the main stream.
    ~GpuStream() override {
        if (own_stream_ && cudaEventRecord(finished_.get(), stream_) == cudaSuccess) {
            cudaStreamWaitEvent(device().queue()->stream(), finished_.get());
        }
    }

    [[nodiscard]] Index efficient_depth() const override { return cuda::efficient_depth; }

    void multiply(const Product& given) override {
        Product product = given;
        if (product.beta == ComplexDouble(0)) product.beta = 0;  // cuBLASLt reads C if a part of beta is -0
        if (product.c.empty()) return;
        if (product.depth() == 0) return scale(stream_, product.c, product.beta);
        if (product.c.columns > 1 || product.op_b != Op::none || !fits_int(product.a)) {
            return products_.multiply(blas(), product);
        }
        product.a.visit([&]<class T>(MatrixView<T> a) {
            T alpha = from_parts<T>(product.alpha.re, product.alpha.im);
            T beta = from_parts<T>(product.beta.re, product.beta.im);
            check(for_scalar<T>(cublasSgemv, cublasDgemv, cublasCgemv, cublasZgemv)(
                      blas(), operation(product.op_a, is_complex<T>), static_cast<int>(a.rows),
                      static_cast<int>(a.columns), native(&alpha), native(a.data), static_cast<int>(a.stride),
                      native(product.b.as<T>().data), 1, native(&beta), native(product.c.as<T>().data), 1),
                  "a product with a vector");
        });
    }

    void solve(Triangle triangle, AnyMatrix t, AnyMatrix any_b) override {
        if (any_b.empty()) return;
        if (triangle == Triangle::unit_lower && any_b.single && any_b.rows <= small_triangle_rows)
            return solve_small_triangle(stream_, t, any_b);
        const bool lower = is_lower(triangle);
        const cublasOperation_t op = is_adjoint(triangle) ? CUBLAS_OP_C : CUBLAS_OP_N;
        const cublasFillMode_t half = lower ? CUBLAS_FILL_MODE_LOWER : CUBLAS_FILL_MODE_UPPER;
        const cublasDiagType_t diagonal = lower ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT;
        const cublasSideMode_t side = triangle == Triangle::upper_behind ? CUBLAS_SIDE_RIGHT : CUBLAS_SIDE_LEFT;
        any_b.visit([&]<class T>(MatrixView<T> b) {
            T one = 1;
            const auto rows = static_cast<int>(b.rows);
            const auto t_stride = static_cast<int>(t.stride);
            check(b.columns == 1 && side == CUBLAS_SIDE_LEFT
                      ? for_scalar<T>(cublasStrsv, cublasDtrsv, cublasCtrsv, cublasZtrsv)(
                            blas(), half, op, diagonal, rows, native(t.as<T>().data), t_stride, native(b.data), 1)
                      : for_scalar<T>(cublasStrsm, cublasDtrsm, cublasCtrsm, cublasZtrsm)(
                            blas(), side, half, op, diagonal, rows, static_cast<int>(b.columns), native(&one),
                            native(t.as<T>().data), t_stride, native(b.data), static_cast<int>(b.stride)),
                  "a triangular solve");
        });
    }

    void factor(AnyMatrix a, Index* pivots) override {
        if (a.empty()) return;
        constexpr std::size_t status_bytes = 256;
        const cudaDataType type = data_type(a);
        std::size_t device_bytes = 0;
        std::size_t host_bytes = 0;
        if (!solver_) solver_.emplace(stream_);
        check(cusolverDnXgetrf_bufferSize(solver_->handle.get(), solver_->parameters.get(), a.rows, a.columns, type,
                                          a.data, a.stride, type, &device_bytes, &host_bytes),
              "an LU factorisation");
        if (host_bytes > host_workspace_.size()) {
            if (!host_workspace_.empty()) device().wait();
            host_workspace_.resize(host_bytes);
        }
        char* memory = workspace_.at_least(status_bytes + device_bytes);
        check(cusolverDnXgetrf(solver_->handle.get(), solver_->parameters.get(), a.rows, a.columns, type, a.data,
                               a.stride, pivots, type, memory + status_bytes, device_bytes, host_workspace_.data(),
                               host_bytes, reinterpret_cast<int*>(memory)),
              "an LU factorisation");
    }

    void factor_quickly(AnyMatrix a, Index* pivots, Arithmetic arithmetic) override {
        if (a.empty() || !a.single) return factor(a, pivots);
        a.visit([&]<class T>(MatrixView<T> panel) {
            for (Index first = 0; first < a.columns; first += strips_width) {
                const Index end = std::min(a.columns, first + strips_width);
                factor_strips(stream_, a, first, end, pivots, workspace_.at_least(strips_bytes(a)));
                const MatrixView<T> top = panel.row_range(first, end);
                const MatrixView<T> u = top.column_range(end, a.columns);
                const MatrixView<T> below = panel.row_range(end, a.rows);
                solve(Triangle::unit_lower, top.column_range(first, end), u);
                multiply({below.column_range(first, end), u, below.column_range(end, a.columns), -1, 1, Op::none,
                          Op::none, arithmetic});
            }
        });
    }

    void copy(AnyMatrix to, AnyMatrix from) override {
        if (to.empty()) return;
        if (to.columns == 1 || (to.stride == to.rows && from.stride == to.rows)) {
            return check(
                cudaMemcpyAsync(to.data, from.data, to.columns * to.column_bytes(), cudaMemcpyDefault, stream_),
                "a copy");
        }
        if (is_here(to.data) && is_here(from.data)) return copy_columns(stream_, to, from, Pace::full);
        if (std::max(to.stride_bytes(), from.stride_bytes()) <= longest_pitch) {
            return check(cudaMemcpy2DAsync(to.data, to.stride_bytes(), from.data, from.stride_bytes(),
                                           to.column_bytes(), to.columns, cudaMemcpyDefault, stream_),
                         "a copy");
        }
        for (Index j = 0; j < to.columns; ++j) {
            check(cudaMemcpyAsync(to.column(j), from.column(j), to.column_bytes(), cudaMemcpyDefault, stream_),
                  "a copy");
        }
    }

    void copy_in_background(AnyMatrix to, AnyMatrix from) override {
        if (to.empty() || !is_here(to.data) || !is_here(from.data)) return copy(to, from);
        copy_columns(stream_, to, from, Pace::background);
    }

    void zero(AnyMatrix matrix) override {
        if (!matrix.empty()) scale(stream_, matrix, 0);
    }

    void upload(AnyMatrix to, AnyMatrix from) override {
        if (to.empty() || !is_pageable(from.data) || !has_stages()) return copy(to, from);
        for (const Portion& portion : portions(to, from)) {
            Stage& stage = idle_stage();
            copy_on_host(stage.view(portion.from), portion.from);
            copy(portion.to, stage.view(portion.from));
            check(cudaEventRecord(stage.idle.get(), stream_), "a transfer");
        }
    }

    void download(AnyMatrix to, AnyMatrix from) override {
        if (to.empty() || !is_pageable(to.data) || !has_stages()) return copy(to, from);
        const std::vector<Portion> all = portions(to, from);
        const auto fetch = [&](const Portion& portion) {
            Stage& stage = idle_stage();
            copy(stage.view(portion.from), portion.from);
            check(cudaEventRecord(stage.idle.get(), stream_), "a transfer");
            return &stage;
        };
        Stage* next = fetch(all[0]);
        for (std::size_t i = 0; i < all.size(); ++i) {
            const Stage* stage = std::exchange(next, i + 1 < all.size() ? fetch(all[i + 1]) : nullptr);
            wait_for(device(), stage->idle.get(), "a transfer");
            copy_on_host(all[i].to, stage->view(all[i].to));
        }
    }

    Event record() override { return std::make_shared<GpuEvent>(device(), stream_); }

    void await(const Event& event) override {
        if (event) check(cudaStreamWaitEvent(stream_, GpuEvent::event_of(*event)), "ordering two streams");
    }

private:
    static constexpr Index stage_bytes = Index{16} << 20U;
    static constexpr Index longest_pitch = std::numeric_limits<int>::max();

    /// A pinned buffer between pageable memory and the GPU.
    struct Stage {
        char* memory = nullptr;
        OwnedEvent idle;

        [[nodiscard]] AnyMatrix view(AnyMatrix like) const {
            like.data = memory;
            like.stride = like.rows;
            return like;
        }
    };

    /// A part of a transfer that fits a stage.
    struct Portion {
        AnyMatrix to;
        AnyMatrix from;
    };

    static std::vector<Portion> portions(AnyMatrix any_to, AnyMatrix from) {
        std::vector<Portion> all;
        any_to.visit([&]<class T>(MatrixView<T> to) {
            constexpr Index entries = stage_bytes / sizeof(T);
            const Index height = std::min(to.rows, entries);
            for (Index left = 0; left < to.columns; left += entries / height) {
                for (Index top = 0; top < to.rows; top += height) {
                    const Index rows = std::min(height, to.rows - top);
                    const Index columns = std::min(entries / height, to.columns - left);
                    all.push_back({to.part(top, left, rows, columns), from.as<T>().part(top, left, rows, columns)});
                }
            }
        });
        return all;
    }

    /// Pins them on first use. If the host has no memory to pin, the driver's slower copy still works.
    bool has_stages() {
        if (pinned_) return true;
        for (Stage& stage : stages_) stage.idle = create_event();
        void* memory = nullptr;
        if (cudaMallocHost(&memory, stages_.size() * stage_bytes) != cudaSuccess) {
            cudaGetLastError();
            return false;
        }
        pinned_.reset(memory);
        for (std::size_t i = 0; i < stages_.size(); ++i)
            stages_[i].memory = static_cast<char*>(memory) + i * stage_bytes;
        return true;
    }

    Stage& idle_stage() {
        Stage& stage = stages_[next_stage_++ % stages_.size()];
        wait_for(device(), stage.idle.get(), "a transfer");
        return stage;
    }

    [[nodiscard]] bool is_here(const void* memory) const {
        const cudaPointerAttributes attributes = attributes_of(memory);
        return attributes.type == cudaMemoryTypeDevice && attributes.device == device().queue()->ordinal();
    }

    cublasHandle_t blas() {
        if (!own_stream_) return device().queue()->blas();
        if (!blas_) blas_ = make_blas(stream_);
        return blas_.get();
    }

    OwnedStream own_stream_;
    cudaStream_t stream_;
    OwnedEvent finished_ = create_event();
    LtProducts products_;
    Workspace workspace_;
    std::vector<char> host_workspace_;
    Owned<void*, cudaFreeHost> pinned_;
    std::array<Stage, 3> stages_;
    std::size_t next_stage_ = 0;
    Blas blas_;
    std::optional<DenseSolver> solver_;
};

}  // namespace

std::unique_ptr<Stream> make_stream(Device& device, Stream::Kind kind) {
    return std::make_unique<GpuStream>(device, kind == Stream::Kind::side ? create_stream(true) : OwnedStream());
}

}  // namespace krylith::cuda
