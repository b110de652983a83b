#pragma once

#include <vector>

#include "comm/context.hpp"
#include "device/buffer.hpp"
#include "linalg/vector_kernels.hpp"
#include "partition/halo_plan.hpp"

namespace krylith {

/// Carries out a HaloPlan on vectors in device memory.
template <Scalar S>
class Halo {
public:
    Halo(const Context& context, const HaloPlan& plan)
        : context_(context),
          send_rows_(context.device(), plan.send_rows),
          outgoing_(context.device(), send_rows_.size()),
          ghosts_(Buffer<S>::zeros(context.device(), std::ssize(plan.ghost_columns))),
          sends_(messages(outgoing_.data(), plan.send_counts)),
          receives_(messages(ghosts_.data(), plan.receive_counts)) {}

    /// Collective. Kernels enqueued before `finish` run while the values travel.
    void start(const S* x) {
        context_.device().run(send_rows_.size(), Gather<S>{x, send_rows_.data(), outgoing_.data()});
        context_.collectives().start_halo_exchange(sends_, receives_);
    }

    /// The ghosts, in the plan's order.
    const S* finish() {
        context_.collectives().finish();
        return ghosts_.data();
    }

private:
    static std::vector<Message> messages(S* data, const std::vector<Index>& counts) {
        std::vector<Message> list;
        for (int peer = 0; peer < std::ssize(counts); data += counts[peer++]) {
            if (counts[peer] > 0) list.push_back({peer, data, counts[peer] * sizeof(S)});
        }
        return list;
    }

    const Context& context_;
    Buffer<LocalIndex> send_rows_;
    Buffer<S> outgoing_;
    Buffer<S> ghosts_;
    std::vector<Message> sends_;
    std::vector<Message> receives_;
};

}  // namespace krylith
