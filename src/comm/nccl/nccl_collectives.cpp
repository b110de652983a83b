#include <nccl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <exception>

#include "comm/collectives.hpp"
#include "comm/group.hpp"
#include "core/activity.hpp"
#include "core/errors.hpp"
#include "device/cuda/queue.hpp"

namespace krylith {
namespace {

void check(ncclResult_t status, const char* operation) {
    if (status == ncclSuccess) return;
    fail(
        "{} failed in NCCL: {}; each rank should see all GPUs of its node (srun --gpu-bind=none); set NCCL_DEBUG=WARN "
        "to learn more",
        operation, ncclGetErrorString(status));
}

/// For a call that can wait for other ranks, as any does that has to connect them first.
template <class Call, class... Arguments>
void wait_in(const char* operation, const Call& call, Arguments... arguments) {
    const Operation waiting(operation);
    check(call(arguments...), operation);
}

/// Must come before the process's first NCCL call, which reads the environment once.
void pose_as_own_host() {
    setenv("NCCL_HOSTID", fmt::format("krylith-{}", getpid()).c_str(), 1);
    setenv("NCCL_SOCKET_IFNAME", "lo", 1);
    setenv("NCCL_IB_DISABLE", "1", 1);
}

class NcclGroup final : public Group {
public:
    NcclGroup(ncclComm_t handle, int member, int size, Index& bytes_sent)
        : Group(member, size, bytes_sent), handle_(handle) {}

private:
    static cudaStream_t stream_of(const Lane& lane) { return static_cast<cudaStream_t>(lane.stream()); }

    void broadcast_bytes(Lane& lane, void* data, Index bytes, int root) override {
        wait_in("a broadcast", ncclBroadcast, data, data, bytes, ncclChar, root, handle_, stream_of(lane));
    }

    void sum_reals(Lane& lane, void* values, Index count, bool single, int root) override {
        const ncclDataType_t type = single ? ncclFloat : ncclDouble;
        constexpr const char* what = "a sum over ranks";
        if (root == everyone)
            return wait_in(what, ncclAllReduce, values, values, count, type, ncclSum, handle_, stream_of(lane));
        wait_in(what, ncclReduce, values, values, count, type, ncclSum, root, handle_, stream_of(lane));
    }

    void shift_bytes(Lane& lane, const void* outgoing, Index outgoing_bytes, int to, void* incoming,
                     Index incoming_bytes, int from) override {
        constexpr const char* what = "a message between GPUs";
        check(ncclGroupStart(), what);
        if (incoming_bytes > 0)
            check(ncclRecv(incoming, incoming_bytes, ncclChar, from, handle_, stream_of(lane)), what);
        if (outgoing_bytes > 0) check(ncclSend(outgoing, outgoing_bytes, ncclChar, to, handle_, stream_of(lane)), what);
        wait_in(what, ncclGroupEnd);
    }

    ncclComm_t handle_;
};

class NcclCollectives final : public Collectives {
public:
    NcclCollectives(const Communicator& ranks, Device& device)
        : Collectives(ranks.size()), rank_(ranks.rank()), device_(device), compute_(device.queue()->stream()) {
        ncclUniqueId id{};
        ranks.agree([&] {
            if (ranks.rank() == 0) check(ncclGetUniqueId(&id), "starting up");
        });
        ranks.broadcast(id);
        wait_in("connecting the GPUs", ncclCommInitRank, &handle_, ranks.size(), id, ranks.rank());
        all_handles_.push_back(handle_);
        device.watch([this] {
            for (ncclComm_t handle : all_handles_) {
                ncclResult_t status = ncclSuccess;
                check(ncclCommGetAsyncError(handle, &status), "a message between GPUs");
                if (status != ncclInProgress) check(status, "a message between GPUs");
            }
        });
    }

    ~NcclCollectives() override {
        device_.watch({});
        const Operation waiting("disconnecting the GPUs");
        // After a failure other ranks may never answer, and an orderly close would wait for them.
        std::for_each(all_handles_.rbegin(), all_handles_.rend(),
                      std::uncaught_exceptions() > 0 ? ncclCommAbort : ncclCommDestroy);
    }

    void finish() override {
        if (std::exchange(started_, false)) cuda::follow(compute_, side_.get(), joined_);
    }

private:
    cudaStream_t fork() {
        cuda::follow(side_.get(), compute_, forked_);
        started_ = true;
        return side_.get();
    }

    void sum_doubles(double* values, std::size_t count, bool beside_kernels) override {
        wait_in("a sum over ranks", ncclAllReduce, values, values, count, ncclDouble, ncclSum, handle_,
                beside_kernels ? fork() : compute_);
    }

    void start_messages(std::span<const Message> sends, std::span<const Message> receives) override {
        cudaStream_t stream = fork();
        check(ncclGroupStart(), "a halo exchange");
        for (const Message& message : receives) {
            check(ncclRecv(message.data, message.bytes, ncclChar, message.peer, handle_, stream), "a halo exchange");
        }
        for (const Message& message : sends) {
            check(ncclSend(message.data, message.bytes, ncclChar, message.peer, handle_, stream), "a halo exchange");
        }
        wait_in("a halo exchange", ncclGroupEnd);
    }

    std::shared_ptr<Group> make_group(const std::vector<int>& colours, const std::vector<int>& members) override {
        const auto size = static_cast<int>(std::count(colours.begin(), colours.end(), colours[rank_]));
        const bool all_alone = *std::max_element(members.begin(), members.end()) == 0;
        const bool all_in_order = size == std::ssize(colours) && std::is_sorted(members.begin(), members.end());
        ncclComm_t handle = handle_;
        if (!all_alone && !all_in_order) {
            device_.wait();  // a communicator must be idle to be split
            wait_in("connecting the GPUs", ncclCommSplit, handle_, colours[rank_], members[rank_], &handle, nullptr);
            all_handles_.push_back(handle);
        }
        return std::make_shared<NcclGroup>(handle, members[rank_], size, bytes_sent());
    }

    int rank_;
    Device& device_;
    cudaStream_t compute_;
    cuda::Stream side_ = cuda::make_stream(true);
    cuda::Event forked_ = cuda::make_event();
    cuda::Event joined_ = cuda::make_event();
    bool started_ = false;
    ncclComm_t handle_ = nullptr;
    std::vector<ncclComm_t> all_handles_;  ///< that one, then those of groups
};

}  // namespace

std::unique_ptr<Collectives> make_nccl_collectives(const Communicator& ranks, Device& device, bool share_gpu) {
    if (share_gpu) pose_as_own_host();
    return std::make_unique<NcclCollectives>(ranks, device);
}

}  // namespace krylith
