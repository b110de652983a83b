#include <nccl.h>
#include <unistd.h>

#include <cstdlib>
#include <exception>

#include "comm/collectives.hpp"
#include "core/errors.hpp"
#include "device/cuda/queue.hpp"

namespace krylith {
namespace {

void check(ncclResult_t status, const char* operation) {
    if (status == ncclSuccess) return;
    fail("{} failed in NCCL: {}; set NCCL_DEBUG=WARN to learn more", operation, ncclGetErrorString(status));
}

/// Must come before the process's first NCCL call, which reads the environment once.
void pose_as_own_host() {
    setenv("NCCL_HOSTID", fmt::format("krylith-{}", getpid()).c_str(), 1);
    setenv("NCCL_SOCKET_IFNAME", "lo", 1);
    setenv("NCCL_IB_DISABLE", "1", 1);
}

class NcclCollectives final : public Collectives {
public:
    NcclCollectives(const Communicator& ranks, Device& device)
        : Collectives(ranks.size()), device_(device), compute_(device.queue()->stream()) {
        ncclUniqueId id{};
        ranks.agree([&] {
            if (ranks.rank() == 0) check(ncclGetUniqueId(&id), "starting up");
        });
        ranks.broadcast(id);
        check(ncclCommInitRank(&handle_, ranks.size(), id, ranks.rank()), "connecting the GPUs");
        device.watch([this] {
            ncclResult_t status = ncclSuccess;
            check(ncclCommGetAsyncError(handle_, &status), "a message between GPUs");
            if (status != ncclInProgress) check(status, "a message between GPUs");
        });
    }

    ~NcclCollectives() override {
        device_.watch({});
        // After a failure other ranks may never answer, and an orderly close would wait for them.
        if (std::uncaught_exceptions() > 0) {
            ncclCommAbort(handle_);
        } else {
            ncclCommDestroy(handle_);
        }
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
        check(ncclAllReduce(values, values, count, ncclDouble, ncclSum, handle_, beside_kernels ? fork() : compute_),
              "a sum over ranks");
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
        check(ncclGroupEnd(), "a halo exchange");
    }

    Device& device_;
    cudaStream_t compute_;
    cuda::Stream side_ = cuda::make_stream(true);
    cuda::Event forked_ = cuda::make_event();
    cuda::Event joined_ = cuda::make_event();
    bool started_ = false;
    ncclComm_t handle_ = nullptr;
};

}  // namespace

std::unique_ptr<Collectives> make_nccl_collectives(const Communicator& ranks, Device& device, bool share_gpu) {
    if (share_gpu) pose_as_own_host();
    return std::make_unique<NcclCollectives>(ranks, device);
}

}  // namespace krylith
