#include "linalg/dense/gemm.hpp"

#include <algorithm>
#include <optional>

#include "linalg/dense/panels.hpp"
#include "linalg/dense/redistribute.hpp"

namespace krylith {
namespace {

/// One rank's part in a plan.
struct Share {
    Share(const Context& context, const GemmPlan& plan) {
        for (int d = 0; d < 3; ++d) {
            groups[d] = &group_along(context, plan.axes[d], plan.axes[(d + 1) % 3].subdivided(plan.axes[(d + 2) % 3]));
            lengths[d] = plan.axes[d].count(groups[d]->member());
        }
    }

    std::array<Group*, 3> groups{};
    std::array<Index, 3> lengths{};
};

/// An operand as the local products see it: in panels, or else whole.
template <class T>
class PanelFeed {
public:
    PanelFeed(const GemmPlan& plan, const Share& share, Role operand, MatrixView<T> own, Stream& stream,
              const GemmSettings& settings) {
        const Dimension divided = plan.divided(operand);
        const auto [down, across] = plan.shape.dimensions(operand);
        const bool stationary = operand == plan.stationary();
        const bool alone = share.groups[lacking(operand)]->size() == 1;
        const Index length = share.lengths[divided];
        spans_ = cut_into_panels(length, plan.axes[divided].block, settings.panel);
        panels_.emplace(*share.groups[lacking(operand)], stream,
                        typename Panels<T>::Description{own, divided == down, length, plan.axes[divided].block,
                                                        share.lengths[divided == down ? across : down],
                                                        spans_[0].size(), settings.always_buffered && !stationary});
        if (!stationary) return;
        const Index rows = share.lengths[down];
        if (!alone) partial_ = Buffer<T>(stream.device(), padded_stride(rows) * length);
        whole_ = {alone ? own.data : partial_.data(), rows, length, alone ? own.stride : padded_stride(rows)};
    }

    [[nodiscard]] Index steps() const { return std::ssize(spans_); }
    [[nodiscard]] bool in_place() const { return panels_->in_place(); }
    [[nodiscard]] MatrixView<T> at(Index step) const { return whole_ ? *whole_ : panels_->panel(spans_[step], step); }

    void gather(Index step, bool in_background) {
        if (!whole_) panels_->gather(spans_[step], step, in_background);
    }
    void sum(Index step, T keep) { panels_->sum(spans_[step], step, keep); }

    /// The final sum of a C that each layer of the grid has built whole.
    void sum_layers(Stream& stream, T keep) {
        for (Index step = 0; step < steps() && !in_place(); ++step) {
            stream.copy(panels_->panel(spans_[step], step), whole_->column_range(spans_[step].first, spans_[step].end));
            sum(step, keep);
        }
    }

private:
    std::vector<Span> spans_;
    std::optional<Panels<T>> panels_;
    std::optional<MatrixView<T>> whole_;
    Buffer<T> partial_;
};

template <class T>
ComplexDouble as_complex(T value) {
    return {real(value), imaginary(value)};
}

}  // namespace

Gemm::Gemm(const Context& context, GemmSettings settings, LocalProduct elsewhere)
    : context_(context), settings_(settings), streams_(context.device()), multiply_(std::move(elsewhere)) {
    if (settings_.panel == 0) settings_.panel = streams_.main->efficient_depth();
    if (!multiply_) multiply_ = [stream = streams_.main.get()](const Product& product) { stream->multiply(product); };
}

template <Scalar T>
void Gemm::run(const GemmPlan& plan, const GemmTask<T>& task) {
    const Device::Phase phase(context_.device(), "gemm");
    if (plan.ranks() == 1 && !settings_.always_buffered) {
        return multiply_({task.a.local, task.b.local, task.c.local, as_complex(task.alpha), as_complex(task.beta),
                          plan.shape.op_a, plan.shape.op_b, settings_.arithmetic});
    }
    GemmTask<T> aligned = task;
    std::array<DistributedMatrix<T>, 3> copies;
    const auto align = [&](Role operand, DistributedView<T>& view) {
        if (entries_that_move(view.layout, plan.layout(operand)) == 0) return false;
        copies[operand] = DistributedMatrix<T>(context_, plan.layout(operand));
        view = copies[operand].view();
        return true;
    };
    if (align(operand_a, aligned.a)) redistribute(context_, *streams_.main, task.a, aligned.a);
    if (align(operand_b, aligned.b)) redistribute(context_, *streams_.main, task.b, aligned.b);
    const bool c_moves = align(operand_c, aligned.c);
    if (c_moves) aligned.beta = 0;
    run_aligned(plan, aligned);
    if (c_moves) redistribute(context_, *streams_.main, aligned.c, task.c, task.beta);
}

template <Scalar T>
void Gemm::run_aligned(const GemmPlan& plan, const GemmTask<T>& task) {
    Stream& main = *streams_.main;
    Stream& side = *streams_.side;
    const Share share(context_, plan);
    std::optional<PanelFeed<T>> a;
    std::optional<PanelFeed<T>> b;
    std::optional<PanelFeed<T>> c;
    context_.ranks().agree([&] {
        a.emplace(plan, share, operand_a, task.a.local, side, settings_);
        b.emplace(plan, share, operand_b, task.b.local, side, settings_);
        c.emplace(plan, share, operand_c, task.c.local, side, settings_);
    });
    const bool c_stays = plan.stationary() == operand_c;
    const Index steps = c_stays ? a->steps() : c->steps();
    // A copy at full speed holds up the product that is under way. A slow one does not, but only a large product of
    // wide panels lasts long enough to hide it.
    constexpr Index long_side = 4096;
    constexpr Index wide_panel = 512;
    const bool has_time = settings_.arithmetic == Arithmetic::exact && settings_.panel >= wide_panel &&
                          std::ranges::min(share.lengths) >= long_side;
    const auto gather = [&](Index step) {
        a->gather(step, has_time && step > 0);
        b->gather(step, has_time && step > 0);
        return side.record();
    };

    side.follow(main);
    Event gathered = gather(0);
    Event multiplied;
    for (Index step = 0; step < steps; ++step) {
        const T beta = c_stays && step > 0 ? T(1) : (c->in_place() ? task.beta : T(0));
        main.await(gathered);
        multiply_({a->at(step), b->at(step), c->at(step), as_complex(task.alpha), as_complex(beta), plan.shape.op_a,
                   plan.shape.op_b, settings_.arithmetic});
        side.await(std::exchange(multiplied, main.record()));  // the step before has left its buffers
        if (step + 1 < steps) gathered = gather(step + 1);
        if (c_stays) continue;
        side.await(multiplied);
        c->sum(step, task.beta);
    }
    side.await(multiplied);
    if (c_stays) c->sum_layers(side, task.beta);
    main.follow(side);
}

#define INSTANTIATE(T) template void Gemm::run(const GemmPlan&, const GemmTask<T>&);
KRYLITH_FOR_ALL_SCALARS(INSTANTIATE)
#undef INSTANTIATE

}  // namespace krylith
