#pragma once

#include <nccl.h>

#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "comm/connections.hpp"
#include "comm/nccl/peer_links.hpp"
#include "core/activity.hpp"

namespace krylith {

/// The NCCL communicator of some ranks, and those that were split from it. The first error abandons them all.
class NcclConnection final : public Connection {
public:
    /// Collective, on the current GPU.
    NcclConnection(const Communicator& ranks, bool share_gpu);

    [[nodiscard]] ncclComm_t everyone() const { return handles_.front(); }
    /// Whether messages pass through the hosts' network.
    [[nodiscard]] bool crosses_hosts() const { return crosses_hosts_; }
    [[nodiscard]] bool has_peer_links() const { return peer_links_ != nullptr; }
    /// Collective, while no message is under way. Takes this one's `rank` in the `parent`, the colours of all there,
    /// and their places in their groups. A group is made once.
    ncclComm_t split(ncclComm_t parent, int rank, const std::vector<int>& colours, const std::vector<int>& members);

    /// Makes NCCL calls, which give their status. Any may wait for other ranks, if it has to connect them first.
    template <class Calls>
    void run(const char* operation, const Calls& calls) {
        require_sound(operation);
        const Operation waiting(operation);
        check(calls(), operation);
    }
    /// Sends and receives on one of its communicators, which do not wait for each other.
    void send_and_receive(const char* operation, ncclComm_t handle, cudaStream_t stream, std::span<const Message> sends,
                          std::span<const Message> receives);
    /// The same among everyone. These exchanges have to follow one another.
    void exchange_halo(cudaStream_t stream, std::span<const Message> sends, std::span<const Message> receives);
    /// In place, over everyone. A sum `beside_kernels` may be under way together with one that is not.
    void sum(cudaStream_t stream, double* values, std::size_t count, bool beside_kernels);
    /// Throws if a message under way has failed.
    void poll();

    void close() override;
    void abandon() noexcept;
    [[nodiscard]] bool abandoned() const { return abandoned_; }

private:
    void require_sound(const char* operation) const;
    void check(ncclResult_t status, const char* operation);
    [[noreturn]] void break_off(std::string fault);

    int rank_;
    bool share_gpu_;
    bool crosses_hosts_ = false;
    bool abandoned_ = false;
    std::string first_fault_;          ///< later calls repeat it, since no exception passes through cuDSS
    std::vector<ncclComm_t> handles_;  ///< in the order in which they were made
    std::map<std::tuple<ncclComm_t, std::vector<int>, std::vector<int>>, ncclComm_t> splits_;
    std::unique_ptr<PeerLinks> peer_links_;  ///< may be null
};

/// For the collectives of several GPU ranks.
NcclConnection& connection_of(Collectives& collectives);

}  // namespace krylith
