#pragma once

#include <optional>
#include <vector>

#include "comm/communicator.hpp"
#include "comm/host.hpp"

namespace krylith {

struct Peer {
    int rank = 0;
    HostName host{};
};

/// How long some ranks have all stood still.
struct Standstill {
    double seconds = 0;
    std::optional<Peer> sleeper;  ///< one that sleeps outside any wait of ours, as on a hung file system

    /// That of these ranks and the others together.
    void include(const Standstill& others);
};

/// The ranks that one hears from and speaks to, at most 18 and 3 of them in a job of any size.
struct HeartbeatRoutes {
    /// `node` lists the ranks of this one's node, in order.
    HeartbeatRoutes(int rank, int ranks, const std::vector<int>& node);

    int before;                 ///< in a ring of all ranks, so that any rank that is left notices a silence
    int before_on_node;         ///< in a ring of the node's ranks, where a process's end can be seen at once
    std::vector<int> children;  ///< in a tree, which brings rank 0 the standstill of the whole job
    std::vector<int> sources;   ///< all those, once each, without this rank
    std::vector<int> listeners;
};

/// Signs of life between ranks, on a communicator of their own. Needs MPI_THREAD_MULTIPLE.
class Heartbeat {
public:
    struct News {
        bool heard = false;  ///< the rank before this one has spoken since the last call, or has signed off
        bool ended = false;  ///< the process before this one on the node is gone, without signing off
        bool all_signed_off = false;
        std::optional<Standstill> below;  ///< of all ranks below this one in the tree
    };

    /// Collective.
    explicit Heartbeat(const Communicator& ranks);
    Heartbeat(const Heartbeat&) = delete;
    Heartbeat& operator=(const Heartbeat&) = delete;

    [[nodiscard]] Peer before() const { return source(routes_.before).peer; }
    [[nodiscard]] Peer before_on_node() const { return source(routes_.before_on_node).peer; }

    // These never wait.
    News listen();
    /// Passes over a listener that has not taken the beat before.
    void beat(const Standstill& standstill);
    /// The last beat: this rank's silence and its end are then no fault.
    void sign_off();
    /// Whether all beats have left.
    bool sent();

private:
    struct Beat {
        Standstill standstill;
        bool last = false;
    };
    struct Source {
        Peer peer;
        pid_t process = 0;  ///< 0 where it cannot be seen from here
        Beat latest;
        Beat arriving;
        MPI_Request request = MPI_REQUEST_NULL;
    };
    struct Listener {
        int rank;
        Beat leaving;
        MPI_Request request = MPI_REQUEST_NULL;
        MPI_Request last_request = MPI_REQUEST_NULL;
    };

    [[nodiscard]] const Source& source(int rank) const;
    void introduce();
    void expect(Source& from);
    void send(const Beat& beat, int to, MPI_Request& request);

    Communicator ranks_;
    HeartbeatRoutes routes_;
    std::vector<Source> sources_;
    std::vector<Listener> listeners_;
    const Beat last_beat_{{}, true};
};

}  // namespace krylith
