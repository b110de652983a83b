#include "comm/nccl/nccl_connection.hpp"

#include <unistd.h>

#include <algorithm>
#include <deque>
#include <thread>

#include "comm/scoped_variable.hpp"
#include "comm/versions.hpp"
#include "core/errors.hpp"
#include "device/interop.hpp"

namespace krylith {
namespace {

/// Whether the GPUs of a node may write to one another. Before NCCL 2.30, ranks that share one cannot.
bool allows_peers(bool share_gpu) {
    constexpr int first_with_several_ranks = 23000;
    const char* without_peers = std::getenv("NCCL_P2P_DISABLE");
    if (without_peers != nullptr && std::string_view(without_peers) != "0") return false;
    int version = 0;
    return !share_gpu || (ncclGetVersion(&version) == ncclSuccess && version >= first_with_several_ranks);
}

/// Lets NCCL accept ranks that share a GPU. It reads these variables only while it makes a communicator.
class SharedGpu {
public:
    SharedGpu() {
        if (allows_peers(true)) {
            set("NCCL_MULTI_RANK_GPU_ENABLE", "1");
            set("NCCL_MAX_CTAS", "8");  // the kernels of all ranks wait for one another, and so have to fit at once
            set("NCCL_NVLS_ENABLE", "0");
        } else {  // each rank poses as a host of its own
            set("NCCL_HOSTID", fmt::format("krylith-{}", getpid()));
        }
        set("NCCL_SOCKET_IFNAME", "lo");
        set("NCCL_IB_DISABLE", "1");
    }

private:
    void set(const char* name, const std::string& value) { variables_.emplace_back(name, value); }

    std::deque<ScopedVariable> variables_;
};

ncclResult_t post(std::span<const Message> messages, const auto& start, ncclComm_t handle, cudaStream_t stream) {
    for (const Message& message : messages) {
        const ncclResult_t status = start(message.data, message.bytes, ncclChar, message.peer, handle, stream);
        if (status != ncclSuccess) return status;
    }
    return ncclSuccess;
}

}  // namespace

NcclConnection::NcclConnection(const Communicator& ranks, bool share_gpu) : rank_(ranks.rank()), share_gpu_(share_gpu) {
    std::optional<SharedGpu> shared;
    if (share_gpu_) shared.emplace();
    ncclUniqueId id{};
    ranks.agree([&] {
        int version = 0;
        check(ncclGetVersion(&version), "starting up");
        require_nccl_version(version);
        if (rank_ == 0) check(ncclGetUniqueId(&id), "starting up");
    });
    ranks.broadcast(id);
    ncclComm_t handle = nullptr;
    run("connecting the GPUs", [&] { return ncclCommInitRank(&handle, ranks.size(), id, rank_); });
    handles_.push_back(handle);
    const bool peers = ranks.all(allows_peers(share_gpu_));
    crosses_hosts_ = ranks.node().size() < ranks.size() || (share_gpu_ && !peers);
    if (peers && !crosses_hosts_) peer_links_ = PeerLinks::connect(ranks);
}

ncclComm_t NcclConnection::split(ncclComm_t parent, int rank, const std::vector<int>& colours,
                                 const std::vector<int>& members) {
    if (const auto known = splits_.find({parent, colours, members}); known != splits_.end()) return known->second;
    std::optional<SharedGpu> shared;
    if (share_gpu_) shared.emplace();
    ncclComm_t handle = nullptr;
    run("connecting the GPUs", [&] { return ncclCommSplit(parent, colours[rank], members[rank], &handle, nullptr); });
    handles_.push_back(handle);
    splits_[{parent, colours, members}] = handle;
    return handle;
}

void NcclConnection::send_and_receive(const char* operation, ncclComm_t handle, cudaStream_t stream,
                                      std::span<const Message> sends, std::span<const Message> receives) {
    run(operation, [&] {
        if (const ncclResult_t started = ncclGroupStart(); started != ncclSuccess) return started;
        ncclResult_t posted = post(receives, ncclRecv, handle, stream);
        if (posted == ncclSuccess) posted = post(sends, ncclSend, handle, stream);
        const ncclResult_t ended = ncclGroupEnd();
        return posted != ncclSuccess ? posted : ended;
    });
}

void NcclConnection::exchange_halo(cudaStream_t stream, std::span<const Message> sends,
                                   std::span<const Message> receives) {
    constexpr const char* operation = "a halo exchange";
    if (!peer_links_) return send_and_receive(operation, everyone(), stream, sends, receives);
    require_sound(operation);
    std::vector long_sends(sends.begin(), sends.end());
    std::vector long_receives(receives.begin(), receives.end());
    peer_links_->exchange(stream, long_sends, long_receives);
    if (!long_sends.empty() || !long_receives.empty())
        send_and_receive(operation, everyone(), stream, long_sends, long_receives);
}

void NcclConnection::sum(cudaStream_t stream, double* values, std::size_t count, bool beside_kernels) {
    run("a sum over ranks", [&] {
        if (!peer_links_ || !peer_links_->takes_sum(count))
            return ncclAllReduce(values, values, count, ncclDouble, ncclSum, everyone(), stream);
        peer_links_->sum(stream, values, count, beside_kernels);
        return ncclSuccess;
    });
}

void NcclConnection::poll() {
    constexpr const char* operation = "a message between GPUs";
    require_sound(operation);
    if (peer_links_ && peer_links_->given_up())
        break_off(fmt::format("{} has waited an hour for another GPU of the node", operation));
    for (ncclComm_t handle : handles_) {
        ncclResult_t status = ncclSuccess;
        check(ncclCommGetAsyncError(handle, &status), operation);
        if (status != ncclInProgress) check(status, operation);
    }
}

void NcclConnection::close() {
    const GpuScope unchanged;
    const Operation waiting("disconnecting the GPUs");
    if (peer_links_) peer_links_->unmap();
    std::for_each(handles_.rbegin(), handles_.rend(), ncclCommDestroy);  // which waits for the node's other ranks
    if (peer_links_) peer_links_->free();
}

// ncclCommAbort at once tells its kernels to quit, without which freeing memory would wait for them. But it then waits
// for the node's other ranks, and for the end of every graph that holds its calls, so each gets a thread to wait in.
void NcclConnection::abandon() noexcept {
    if (std::exchange(abandoned_, true)) return;
    if (peer_links_) peer_links_->give_up();
    try {
        for (ncclComm_t handle : handles_) std::thread(ncclCommAbort, handle).detach();
    } catch (const std::exception&) {
        // Without room for a thread, reporting the first fault matters more.
    }
}

void NcclConnection::require_sound(const char* operation) const {
    if (!first_fault_.empty()) fail("{}", first_fault_);
    if (abandoned_) fail("{} is impossible, since an earlier fault has cut the GPUs' connection", operation);
}

void NcclConnection::check(ncclResult_t status, const char* operation) {
    if (status == ncclSuccess) return;
    break_off(fmt::format(
        "{} failed in NCCL: {}; each rank should have GPU memory to spare, and see all GPUs of its node (srun "
        "--gpu-bind=none); set NCCL_DEBUG=WARN to learn more",
        operation, ncclGetErrorString(status)));
}

void NcclConnection::break_off(std::string fault) {
    abandon();
    first_fault_ = std::move(fault);
    fail("{}", first_fault_);
}

}  // namespace krylith
