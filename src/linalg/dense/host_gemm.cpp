#include "linalg/dense/host_gemm.hpp"

#include "device/spare_memory.hpp"

namespace krylith {
namespace {

/// C crosses the link twice for every panel, which takes a deeper product to hide.
GemmSettings with_wider_panels(GemmSettings settings, Index panel) {
    settings.panel = 4 * panel;
    return settings;
}

}  // namespace

HostGemm::HostGemm(const Context& context, const Context& host, GemmSettings settings, std::size_t memory_limit,
                   StreamedProduct::Rescue rescue)
    : context_(context),
      memory_limit_(memory_limit),
      stream_(Stream::make(context.device(), Stream::Kind::main)),
      streamer_(context.device(), memory_limit, settings.panel),
      resident_(context, settings),
      streamed_(host, with_wider_panels(settings, resident_.panel()),
                [this, rescue = std::move(rescue)](const Product& product) { streamer_.multiply(product, rescue); }) {}

bool HostGemm::fits(const GemmPlan& plan, Index own_entries, std::size_t entry_bytes) const {
    const auto longest = [&](Dimension d) { return plan.axes[d].count(0); };
    Index entries = own_entries;
    for (const Role operand : operands) {
        const auto [down, across] = plan.shape.dimensions(operand);
        const Dimension divided = plan.divided(operand);
        const Index sharers = plan.axes[lacking(operand)].parts();
        // A copy, with the two messages that fill it; then two panels and a piece of one; then a layer's sum.
        if (plan.realigned[operand] > 0) entries += 3 * ceil_divide(longest(down) * longest(across), sharers);
        if (sharers == 1) continue;
        entries += 3 * longest(divided == down ? across : down) * std::min(block(), longest(divided));
        if (operand == plan.stationary()) entries += longest(down) * longest(across);
    }
    return context_.ranks().all(entries * entry_bytes <= std::min(memory_limit_, room_for_matrices(context_.device())));
}

template <Scalar T>
bool HostGemm::run(const GemmPlan& plan, const GemmTask<T>& task) {
    if (stream_->reaches_host_memory() && memory_limit_ == no_limit) {
        resident_.run(plan, task);
        return false;
    }
    const Index own_entries = task.a.local.size() + task.b.local.size() + task.c.local.size();
    if (plan.ranks() == 1 || !fits(plan, own_entries, sizeof(T))) {
        streamed_.run(plan, task);
        return true;
    }
    const DistributedMatrix<T> a(context_, task.a.layout);
    const DistributedMatrix<T> b(context_, task.b.layout);
    const DistributedMatrix<T> c(context_, task.c.layout);
    stream_->upload(a.local(), task.a.local);
    stream_->upload(b.local(), task.b.local);
    if (task.beta != T(0)) stream_->upload(c.local(), task.c.local);
    resident_.run(plan, GemmTask<T>{task.alpha, a.view(), b.view(), task.beta, c.view()});
    context_.device().wait();  // unlike a transfer, this notices a rank that has failed
    stream_->download(task.c.local, c.local());
    context_.device().wait();
    return false;
}

#define INSTANTIATE(T) template bool HostGemm::run(const GemmPlan&, const GemmTask<T>&);
KRYLITH_FOR_ALL_SCALARS(INSTANTIATE)
#undef INSTANTIATE

}  // namespace krylith
