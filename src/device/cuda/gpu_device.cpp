#include <nvtx3/nvToolsExt.h>

#include <array>
#include <limits>
#include <thread>

#include "core/activity.hpp"
#include "core/errors.hpp"
#include "device/cpu/parallel_copy.hpp"
#include "device/create.hpp"
#include "device/cuda/graphs.hpp"
#include "device/cuda/queue.hpp"
#include "device/cuda/sorting.hpp"
#include "device/cuda/wait.hpp"
#include "device/interop.hpp"
#include "device/pinning.hpp"
#include "device/spare_memory.hpp"

namespace krylith::cuda {
namespace {

cudaDeviceProp properties_of(int ordinal) {
    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, ordinal), "reading a GPU's properties");
    return properties;
}

class GpuGraph final : public Graph {
public:
    GpuGraph(cudaGraph_t graph, cudaStream_t stream) : stream_(stream) {
        cudaGraphExec_t instance = nullptr;
        check(cudaGraphInstantiateWithFlags(&instance, graph, cudaGraphInstantiateFlagUseNodePriority),
              "building a graph");
        instance_.reset(instance);
    }

    void launch() override { check(cudaGraphLaunch(instance_.get(), stream_), "launching a graph"); }

private:
    cudaStream_t stream_;
    Owned<cudaGraphExec_t, cudaGraphExecDestroy> instance_;
};

struct CardMemory {
    std::size_t free = 0;
    std::size_t total = 0;
};

CardMemory card_memory() {
    CardMemory memory;
    check(cudaMemGetInfo(&memory.free, &memory.total), "asking for the free memory");
    return memory;
}

class GpuDevice final : public Device {
public:
    GpuDevice(std::unique_ptr<Queue> own_queue, int thread_count)
        : Device(thread_count, own_queue.get()), own_queue_(std::move(own_queue)), stream_(own_queue_->stream()) {
        cudaMemPoolProps settings{};
        settings.allocType = cudaMemAllocationTypePinned;
        settings.location.type = cudaMemLocationTypeDevice;
        settings.location.id = queue()->ordinal();
        cudaMemPool_t pool = nullptr;
        check(cudaMemPoolCreate(&pool, &settings), "creating a memory pool");
        pool_.reset(pool);
        std::uint64_t keep = std::numeric_limits<std::uint64_t>::max();
        check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep), "creating a memory pool");
        for (Stage& stage : stages_) {
            void* memory = nullptr;
            check(cudaMallocHost(&memory, stage_bytes), "pinning host memory");
            stage = {Owned<void*, cudaFreeHost>(memory), create_event()};
        }
    }

    [[nodiscard]] std::string description() const override { return properties_of(queue()->ordinal()).name; }

    [[nodiscard]] std::size_t total_bytes() const override { return card_memory().total; }
    [[nodiscard]] std::size_t free_bytes() const override {
        return card_memory().free + pool_bytes(cudaMemPoolAttrReservedMemCurrent) -
               pool_bytes(cudaMemPoolAttrUsedMemCurrent);
    }

    // Pageable memory copies at a tenth of the link's rate, so threads pass it through two pinned buffers.
    void upload(void* to, const void* from, std::size_t bytes) override {
        for (std::size_t done = 0; done < bytes; done += stage_bytes) {
            const std::size_t count = std::min(stage_bytes, bytes - done);
            const Stage& stage = stages_[next_stage_ ^= 1U];
            poll([&] { return cudaEventQuery(stage.idle.get()); });
            cpu::parallel_copy({threads()}, stage.memory.get(), static_cast<const char*>(from) + done, count);
            transfer(static_cast<char*>(to) + done, stage.memory.get(), count, stage);
        }
    }

    [[nodiscard]] Index bytes_downloaded() const { return bytes_downloaded_; }

    void download(void* to, const void* from, std::size_t bytes) override {
        bytes_downloaded_ += static_cast<Index>(bytes);
        const auto fetch = [&](std::size_t done) {
            const Stage& stage = stages_[done / stage_bytes % 2];
            if (done >= bytes) return;
            transfer(stage.memory.get(), static_cast<const char*>(from) + done, std::min(stage_bytes, bytes - done),
                     stage);
        };
        fetch(0);
        for (std::size_t done = 0; done < bytes; done += stage_bytes) {
            fetch(done + stage_bytes);
            const Stage& stage = stages_[done / stage_bytes % 2];
            poll([&] { return cudaEventQuery(stage.idle.get()); });
            cpu::parallel_copy({threads()}, static_cast<char*>(to) + done, stage.memory.get(),
                               std::min(stage_bytes, bytes - done));
        }
    }

    void copy(void* to, const void* from, std::size_t bytes) override {
        if (bytes > 0) check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, stream_), "a copy");
    }

    void zero(void* memory, std::size_t bytes) override {
        if (bytes > 0) check(cudaMemsetAsync(memory, 0, bytes, stream_), "clearing memory");
    }

    void wait() override {
        poll([&] { return cudaStreamQuery(stream_); });
    }

    void wait_for(cudaEvent_t event, const char* operation) {
        poll([&] { return cudaEventQuery(event); }, operation);
    }

    void release_spare_memory(std::size_t kept_bytes) {
        if (pool_bytes(cudaMemPoolAttrReservedMemCurrent) <= kept_bytes) return;
        // The pool gives up only what the host has seen to be free, and a query does not show it that.
        check(cudaStreamSynchronize(stream_), "releasing memory");
        check(cudaMemPoolTrimTo(pool_.get(), kept_bytes), "releasing memory");
    }

    void forgo_graphs() { records_ = false; }

    std::unique_ptr<Graph> record(const std::function<void()>& enqueue) override {
        if (!records_) return nullptr;
        check(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeRelaxed), "recording a graph");
        cudaGraph_t graph = nullptr;
        try {
            enqueue();
        } catch (...) {
            if (cudaStreamEndCapture(stream_, &graph) == cudaSuccess) cudaGraphDestroy(graph);
            throw;
        }
        check(cudaStreamEndCapture(stream_, &graph), "recording a graph");
        const Owned<cudaGraph_t, cudaGraphDestroy> recorded(graph);
        return std::make_unique<GpuGraph>(graph, stream_);
    }

    Index scan(Index* values, Index count) override { return cuda::scan(*this, values, count); }
    Index sort_unique(Index* values, Index count) override { return cuda::sort_unique(*this, values, count); }
    void sort_segments(std::uint64_t* keys, Index count, const Index* offsets, Index segments) override {
        cuda::sort_segments(*this, keys, count, offsets, segments);
    }

private:
    static constexpr std::size_t stage_bytes = std::size_t{8} << 20U;

    struct Stage {
        Owned<void*, cudaFreeHost> memory;
        OwnedEvent idle;
    };

    void* allocate_bytes(std::size_t bytes) override {
        void* memory = nullptr;
        const cudaError_t status = cudaMallocFromPoolAsync(&memory, bytes, pool_.get(), stream_);
        if (status == cudaErrorMemoryAllocation) {
            cudaGetLastError();
            fail("out of GPU memory: {:.3g} GB were needed and {:.3g} GB are free; use more GPUs",
                 static_cast<double>(bytes) / 1e9, static_cast<double>(free_bytes()) / 1e9);
        }
        check(status, "allocating memory");
        return memory;
    }

    void release_bytes(void* memory) noexcept override { cudaFreeAsync(memory, stream_); }
    void begin_phase(const char* name) override { nvtxRangePushA(name); }
    void end_phase() override { nvtxRangePop(); }

    [[nodiscard]] std::size_t pool_bytes(cudaMemPoolAttr which) const {
        std::uint64_t bytes = 0;
        check(cudaMemPoolGetAttribute(pool_.get(), which, &bytes), "asking for the free memory");
        return bytes;
    }

    void transfer(void* to, const void* from, std::size_t bytes, const Stage& stage) {
        check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_), "a transfer");
        check(cudaEventRecord(stage.idle.get(), stream_), "a transfer");
    }

    /// Polls, since a blocking wait would never learn that NCCL has failed. NCCL's network thread may have no other
    /// core than this one, so a wait beside it yields. A lone rank does so only once the cost of that no longer shows.
    template <class Query>
    void poll(const Query& query, const char* operation = "the GPU's kernels and NCCL's messages") {
        constexpr Index short_wait_queries = 2000;  // of about a microsecond each
        const Operation waiting(operation);
        for (Index queries = 0;; ++queries) {
            const cudaError_t status = query();
            if (watcher()) watcher()();  // after the last query too: kernels that NCCL has given up on also end
            if (status != cudaErrorNotReady) return check(status, "a kernel or a copy");
            if (watcher() || queries >= short_wait_queries) std::this_thread::yield();
        }
    }

    std::unique_ptr<Queue> own_queue_;
    cudaStream_t stream_;
    Owned<cudaMemPool_t, cudaMemPoolDestroy> pool_;
    std::array<Stage, 2> stages_;
    unsigned next_stage_ = 0;
    bool records_ = true;
    Index bytes_downloaded_ = 0;
};

}  // namespace

int ordinal_of(const Queue& queue) { return queue.ordinal(); }

void* stream_of(const Queue& queue) { return queue.stream(); }

Index bytes_downloaded(const Device& gpu) { return static_cast<const GpuDevice&>(gpu).bytes_downloaded(); }

void wait_for(Device& gpu, cudaEvent_t event, const char* operation) {
    static_cast<GpuDevice&>(gpu).wait_for(event, operation);
}

void forgo_graphs(Device& gpu) { static_cast<GpuDevice&>(gpu).forgo_graphs(); }

void release_spare_memory(Device& gpu, std::size_t kept_bytes) {
    static_cast<GpuDevice&>(gpu).release_spare_memory(kept_bytes);
}

Pinning pin(void* memory, std::size_t bytes) {
    if (cudaHostRegister(memory, bytes, cudaHostRegisterDefault) == cudaSuccess) return {memory, cudaHostUnregister};
    cudaGetLastError();
    return {};
}

void select(int ordinal) noexcept { cudaSetDevice(ordinal); }

void follow_stream(const Queue& queue, void* stream) {
    follow(queue.stream(), static_cast<cudaStream_t>(stream), create_event());
}

}  // namespace krylith::cuda

namespace krylith {

VisibleGpus visible_gpus() {
    const GpuScope unchanged;
    int count = 0;
    if (const cudaError_t status = cudaGetDeviceCount(&count); status != cudaSuccess) {
        int driver = 0;
        cudaDriverGetVersion(&driver);
        return {{}, driver == 0 ? "there is no NVIDIA driver" : cudaGetErrorString(status)};
    }
    VisibleGpus gpus;
    for (int ordinal = 0; ordinal < count; ++ordinal) {
        std::memcpy(gpus.identities.emplace_back().data(), cuda::properties_of(ordinal).uuid.bytes,
                    sizeof(GpuIdentity));
    }
    return gpus;
}

std::unique_ptr<Device> make_gpu_device(int ordinal, int threads) {
    return std::make_unique<cuda::GpuDevice>(std::make_unique<cuda::Queue>(ordinal), threads);
}

}  // namespace krylith
