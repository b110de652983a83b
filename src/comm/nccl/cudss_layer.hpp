#pragma once

// cuDSS's messages over our NCCL connection and our MPI. NVIDIA's own layer is built for Open MPI alone, connects the
// GPUs anew for each factorisation, and waits for the other ranks when one is destroyed.

#include <list>
#include <string>

#include "comm/context.hpp"
#include "comm/nccl/nccl_connection.hpp"

namespace krylith::cudss {

/// The groups of ranks that one factorisation uses. It must outlive that.
class Groups {
public:
    struct Group {
        Groups& owner;
        Communicator hosts;
        ncclComm_t gpus;  ///< null in a group for host memory
    };

    /// Collective, on several GPU ranks.
    explicit Groups(const Context& context);
    Groups(const Groups&) = delete;
    Groups& operator=(const Groups&) = delete;

    /// As cuDSS takes the group of all ranks, for either kind of memory.
    [[nodiscard]] Group* const* everyone() const { return &everyone_; }
    [[nodiscard]] NcclConnection& connection() const { return connection_; }
    /// Collective over the group.
    Group& split(const Group& group, int colour, int key, bool with_gpus);

    /// The name under which cuDSS opens the layer.
    static std::string layer_file();

private:
    NcclConnection& connection_;
    std::list<Group> groups_;
    Group* everyone_;
};

}  // namespace krylith::cudss
