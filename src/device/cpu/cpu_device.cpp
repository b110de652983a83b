#include <fmt/core.h>

#include <numeric>

#include "core/host_array.hpp"
#include "core/host_memory.hpp"
#include "device/cpu/parallel_copy.hpp"
#include "device/create.hpp"

namespace krylith::cpu {
namespace {

/// Runs each piece of work at once, on the host's own memory.
class CpuDevice final : public Device {
public:
    explicit CpuDevice(int thread_count) : Device(thread_count, nullptr) {
        for (const MemoryLimit& limit : memory_limits()) {
            if (limit.kind != MemoryLimit::process) allowed_ = std::min(allowed_, limit.bytes);
        }
    }

    [[nodiscard]] std::string description() const override {
        return fmt::format("CPU, {} thread{}", threads(), threads() == 1 ? "" : "s");
    }

    /// Files in the page cache give way, so the measure is the memory installed, or that of the job's control group.
    [[nodiscard]] std::size_t total_bytes() const override { return static_cast<std::size_t>(allowed_); }
    [[nodiscard]] std::size_t free_bytes() const override {
        return total_bytes() - std::min(total_bytes(), peak_bytes());
    }

    void upload(void* to, const void* from, std::size_t bytes) override { copy(to, from, bytes); }
    void download(void* to, const void* from, std::size_t bytes) override { copy(to, from, bytes); }
    void copy(void* to, const void* from, std::size_t bytes) override { parallel_copy({threads()}, to, from, bytes); }
    void zero(void* memory, std::size_t bytes) override {
        Pieces(static_cast<Index>(bytes), Index{1} << 18)
            .visit({threads()}, [&](int /*piece*/, Index first, Index end) {
                std::memset(static_cast<char*>(memory) + first, 0, end - first);
            });
    }

    void wait() override {}
    std::unique_ptr<Graph> record(const std::function<void()>& /*enqueue*/) override { return nullptr; }

    Index scan(Index* values, Index count) override {
        Index total = 0;
        for (Index i = 0; i < count; ++i) total += std::exchange(values[i], total);
        return values[count] = total;
    }

    Index sort_unique(Index* values, Index count) override {
        std::sort(values, values + count);
        return std::unique(values, values + count) - values;
    }

    void sort_segments(std::uint64_t* keys, Index /*count*/, const Index* offsets, Index segments) override {
        Pieces(segments, 256).visit({threads()}, [&](int /*piece*/, Index first, Index end) {
            for (Index i = first; i < end; ++i) std::sort(keys + offsets[i], keys + offsets[i + 1]);
        });
    }

private:
    void* allocate_bytes(std::size_t bytes) override { return allocate_host(bytes); }
    void release_bytes(void* memory) noexcept override { release_host(memory); }

    double allowed_ = HUGE_VAL;
};

}  // namespace
}  // namespace krylith::cpu

std::unique_ptr<krylith::Device> krylith::make_cpu_device(int threads) {
    return std::make_unique<cpu::CpuDevice>(threads);
}
