#include "comm/heartbeat.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <set>

namespace krylith {
namespace {

constexpr const char* operation = "a heartbeat";

bool is_done(MPI_Request& request) {
    int done = 0;
    check_mpi(MPI_Test(&request, &done, MPI_STATUS_IGNORE), operation);
    return done != 0;
}

/// Ranks in containers of their own may share a node, but not the meaning of a process's number.
ino_t process_namespace() {
    struct stat status {};
    return stat("/proc/self/ns/pid", &status) == 0 ? status.st_ino : 0;
}

}  // namespace

void Standstill::include(const Standstill& others) {
    seconds = std::min(seconds, others.seconds);
    if (!sleeper) sleeper = others.sleeper;
}

HeartbeatRoutes::HeartbeatRoutes(int rank, int ranks, const std::vector<int>& node)
    : before((rank + ranks - 1) % ranks) {
    constexpr int branches = 16;
    const auto place = static_cast<std::size_t>(std::find(node.begin(), node.end(), rank) - node.begin());
    before_on_node = node[(place + node.size() - 1) % node.size()];
    for (int child = branches * rank + 1; child <= branches * (rank + 1) && child < ranks; ++child) {
        children.push_back(child);
    }
    std::set<int> from(children.begin(), children.end());
    from.insert({before, before_on_node});
    std::set<int> to{(rank + 1) % ranks, node[(place + 1) % node.size()], std::max(rank - 1, 0) / branches};
    from.erase(rank);
    to.erase(rank);
    sources.assign(from.begin(), from.end());
    listeners.assign(to.begin(), to.end());
}

Heartbeat::Heartbeat(const Communicator& ranks)
    : ranks_(ranks.handle()), routes_(ranks.rank(), ranks.size(), ranks.node().gather_all(ranks.rank())) {
    for (const int rank : routes_.listeners) listeners_.push_back({rank, {}});
    introduce();
    for (Source& from : sources_) expect(from);
}

/// This also connects the ranks, which would take many calls that do not wait.
void Heartbeat::introduce() {
    struct Card {
        Peer peer;
        pid_t process;
        ino_t process_namespace;
    };
    const Card mine{{ranks_.rank(), host_name()}, getpid(), process_namespace()};
    const std::vector<Card> cards(listeners_.size(), mine);
    std::vector<Index> outgoing(ranks_.size());
    std::vector<Index> incoming(ranks_.size());
    for (const int rank : routes_.listeners) outgoing[rank] = 1;
    for (const int rank : routes_.sources) incoming[rank] = 1;
    for (const Card& card : ranks_.exchange(cards.data(), outgoing, incoming)) {
        const bool visible = card.peer.rank == routes_.before_on_node && mine.process_namespace != 0 &&
                             card.process_namespace == mine.process_namespace;
        sources_.push_back({card.peer, visible ? card.process : 0, {}, {}});
    }
}

const Heartbeat::Source& Heartbeat::source(int rank) const {
    return *std::find_if(sources_.begin(), sources_.end(), [&](const Source& from) { return from.peer.rank == rank; });
}

void Heartbeat::expect(Source& from) {
    check_mpi(MPI_Irecv(&from.arriving, sizeof(Beat), MPI_BYTE, from.peer.rank, 0, ranks_.handle(), &from.request),
              operation);
}

void Heartbeat::send(const Beat& beat, int to, MPI_Request& request) {
    check_mpi(MPI_Isend(&beat, sizeof(Beat), MPI_BYTE, to, 0, ranks_.handle(), &request), operation);
}

Heartbeat::News Heartbeat::listen() {
    News news;
    news.all_signed_off = true;
    for (Source& from : sources_) {
        const bool gone = from.process != 0 && kill(from.process, 0) != 0 && errno == ESRCH;
        bool heard = from.latest.last;
        while (!from.latest.last && is_done(from.request)) {
            from.latest = from.arriving;
            heard = true;
            if (!from.latest.last) expect(from);
        }
        news.heard |= heard && from.peer.rank == routes_.before;
        news.ended |= gone && !heard;
        news.all_signed_off &= from.latest.last;
    }
    for (const int child : routes_.children) {
        const Standstill& reported = source(child).latest.standstill;
        if (!news.below) news.below = reported;
        news.below->include(reported);
    }
    return news;
}

void Heartbeat::beat(const Standstill& standstill) {
    for (Listener& listener : listeners_) {
        if (!is_done(listener.request)) continue;
        listener.leaving = {standstill};
        send(listener.leaving, listener.rank, listener.request);
    }
}

void Heartbeat::sign_off() {
    for (Listener& listener : listeners_) send(last_beat_, listener.rank, listener.last_request);
}

bool Heartbeat::sent() {
    return std::all_of(listeners_.begin(), listeners_.end(),
                       [](Listener& listener) { return is_done(listener.request) && is_done(listener.last_request); });
}

}  // namespace krylith
