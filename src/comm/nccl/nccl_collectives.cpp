#include <algorithm>

#include "comm/group.hpp"
#include "comm/nccl/nccl_connection.hpp"
#include "device/cuda/graphs.hpp"
#include "device/cuda/queue.hpp"

namespace krylith {
namespace {

/// Its users share it, since a static one of theirs may be destroyed after this variable.
std::shared_ptr<ConnectionPool> pool_of_process() {
    static const auto pool = std::make_shared<ConnectionPool>();
    return pool;
}

class NcclGroup final : public Group {
public:
    NcclGroup(NcclConnection& connection, ncclComm_t handle, int member, int size, Index& bytes_sent)
        : Group(member, size, bytes_sent), connection_(connection), handle_(handle) {}

private:
    static cudaStream_t stream_of(const Stream& stream) { return static_cast<cudaStream_t>(stream.handle()); }

    void broadcast_bytes(Stream& stream, void* data, Index bytes, int root) override {
        connection_.run("a broadcast",
                        [&] { return ncclBroadcast(data, data, bytes, ncclChar, root, handle_, stream_of(stream)); });
    }

    void sum_reals(Stream& stream, void* values, Index count, bool single, int root) override {
        const ncclDataType_t type = single ? ncclFloat : ncclDouble;
        connection_.run("a sum over ranks", [&] {
            if (root == everyone)
                return ncclAllReduce(values, values, count, type, ncclSum, handle_, stream_of(stream));
            return ncclReduce(values, values, count, type, ncclSum, root, handle_, stream_of(stream));
        });
    }

    void exchange_messages(Stream& stream, std::span<const Message> sends, std::span<const Message> receives) override {
        connection_.send_and_receive("an exchange between GPUs", handle_, stream_of(stream), sends, receives);
    }

    NcclConnection& connection_;
    ncclComm_t handle_;
};

class NcclCollectives final : public Collectives {
public:
    NcclCollectives(const Communicator& ranks, Device& device, bool share_gpu)
        : Collectives(ranks.size()),
          rank_(ranks.rank()),
          device_(device),
          compute_(device.queue()->stream()),
          connection_(pool_->acquire(ranks, device.queue()->ordinal(),
                                     [&] { return std::make_unique<NcclConnection>(ranks, share_gpu); })) {
        device.watch([this] { connection().poll(); });
        // In a graph, each of NCCL's calls across hosts waits for a function on the host.
        if (connection().crosses_hosts()) cuda::forgo_graphs(device);
        if (connection().has_peer_links()) device.queue()->expect_small_message_kernels();
    }

    ~NcclCollectives() override {
        device_.watch({});
        if (!connection().abandoned()) pool_->release(std::move(connection_));
    }

    [[nodiscard]] NcclConnection& connection() const { return static_cast<NcclConnection&>(*connection_); }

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
        connection().sum(beside_kernels ? fork() : compute_, values, count, beside_kernels);
    }

    void start_messages(std::span<const Message> sends, std::span<const Message> receives) override {
        for (const Message& message : sends) bytes_sent() += static_cast<Index>(message.bytes);
        connection().exchange_halo(fork(), sends, receives);
    }

    std::shared_ptr<Group> make_group(const std::vector<int>& colours, const std::vector<int>& members) override {
        const auto size = static_cast<int>(std::count(colours.begin(), colours.end(), colours[rank_]));
        const bool all_alone = *std::max_element(members.begin(), members.end()) == 0;
        const bool all_in_order = size == std::ssize(colours) && std::is_sorted(members.begin(), members.end());
        ncclComm_t handle = connection().everyone();
        if (!all_alone && !all_in_order) {
            device_.wait();  // a communicator must be idle to be split
            handle = connection().split(handle, rank_, colours, members);
        }
        return std::make_shared<NcclGroup>(connection(), handle, members[rank_], size, bytes_sent());
    }

    int rank_;
    Device& device_;
    cudaStream_t compute_;
    cuda::OwnedStream side_ = cuda::create_stream(true);
    cuda::OwnedEvent forked_ = cuda::create_event();
    cuda::OwnedEvent joined_ = cuda::create_event();
    bool started_ = false;
    std::shared_ptr<ConnectionPool> pool_ = pool_of_process();
    std::unique_ptr<Connection> connection_;
};

}  // namespace

std::unique_ptr<Collectives> make_nccl_collectives(const Communicator& ranks, Device& device, bool share_gpu) {
    return std::make_unique<NcclCollectives>(ranks, device, share_gpu);
}

NcclConnection& connection_of(Collectives& collectives) {
    return dynamic_cast<NcclCollectives&>(collectives).connection();
}

void abandon(Collectives& collectives) noexcept {
    if (auto* nccl = dynamic_cast<NcclCollectives*>(&collectives)) nccl->connection().abandon();
}

}  // namespace krylith
