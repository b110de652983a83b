#include <climits>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_segmented_sort.cuh>
#include <cub/device/device_select.cuh>
#include <krylith/error.hpp>

#include "device/buffer.hpp"
#include "device/cuda/queue.hpp"
#include "device/cuda/sorting.hpp"

namespace krylith::cuda {
namespace {

/// CUB is called twice: to learn how much room it needs, and to work.
template <class Call>
void with_workspace(Device& device, const char* operation, const Call& call) {
    std::size_t bytes = 0;
    check(call(nullptr, bytes, device.queue()->stream()), operation);
    const Buffer<char> workspace(device, static_cast<Index>(bytes) + 1);
    check(call(workspace.data(), bytes, device.queue()->stream()), operation);
}

/// CUDA 12's CUB counts in int.
int narrow_count(Index count) {
    if (count > INT_MAX) throw MachineError("a rank has more than 2^31 - 1 entries to sort; use more ranks");
    return static_cast<int>(count);
}

}  // namespace

Index scan(Device& device, Index* values, Index count) {
    device.zero(values + count, sizeof(Index));
    with_workspace(device, "a scan", [&](void* room, std::size_t& bytes, cudaStream_t stream) {
        return cub::DeviceScan::ExclusiveSum(room, bytes, values, values, narrow_count(count + 1), stream);
    });
    Index total = 0;
    device.download(&total, values + count, sizeof total);
    return total;
}

Index sort_unique(Device& device, Index* values, Index count) {
    if (count == 0) return 0;
    const Buffer<Index> sorted(device, count);
    const Cell<Index> left(device);
    with_workspace(device, "a sort", [&](void* room, std::size_t& bytes, cudaStream_t stream) {
        return cub::DeviceRadixSort::SortKeys(room, bytes, values, sorted.data(), narrow_count(count), 0, 64, stream);
    });
    with_workspace(device, "a sort", [&](void* room, std::size_t& bytes, cudaStream_t stream) {
        return cub::DeviceSelect::Unique(room, bytes, sorted.data(), values, left.data(), narrow_count(count), stream);
    });
    return left.get();
}

void sort_segments(Device& device, std::uint64_t* keys, Index count, const Index* offsets, Index segments) {
    if (count == 0) return;
    const Buffer<std::uint64_t> spare(device, count);
    cub::DoubleBuffer<std::uint64_t> both(keys, spare.data());
    with_workspace(device, "sorting rows", [&](void* room, std::size_t& bytes, cudaStream_t stream) {
        return cub::DeviceSegmentedSort::SortKeys(room, bytes, both, narrow_count(count), narrow_count(segments),
                                                  offsets, offsets + 1, stream);
    });
    if (both.Current() != keys) device.copy(keys, both.Current(), spare.bytes());
    device.wait();
}

}  // namespace krylith::cuda
