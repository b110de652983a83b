#include "linalg/distributed/workers.hpp"

#include "linalg/distributed/kernels.hpp"

namespace krylith {

GhostExchange::GhostExchange(const Workers& workers, const HaloPlan& plan, Index owned)
    : workers_(workers), plan_(&plan), owned_(owned) {
    workers.ranks().agree([&] { send_rows_ = Buffer<LocalIndex>(workers.device(), plan.send_rows); });
}

void GhostExchange::refresh_words(std::uint32_t* array, int words) {
    if (workers_.ranks().size() == 1) return;
    if (words > words_) outgoing_ = workers_.allocate<std::uint32_t>(send_rows_.size() * (words_ = words));
    workers_.device().run(send_rows_.size() * words,
                          distributed::PackWords{array, send_rows_.data(), words, outgoing_.data()});
    const auto messages = [&](std::uint32_t* data, const std::vector<Index>& counts) {
        std::vector<Message> list;
        for (int peer = 0; peer < std::ssize(counts); data += words * counts[peer++]) {
            if (counts[peer] > 0) list.push_back({peer, data, words * counts[peer] * sizeof *data});
        }
        return list;
    };
    Collectives& collectives = workers_.context().collectives();
    collectives.start_halo_exchange(messages(outgoing_.data(), plan_->send_counts),
                                    messages(array + owned_ * words, plan_->receive_counts));
    collectives.finish();
}

}  // namespace krylith
