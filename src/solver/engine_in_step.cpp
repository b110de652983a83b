// When the engine takes several right-hand sides in step.
#include "core/stopwatch.hpp"
#include "solver/engine.hpp"

namespace krylith {

// On a GPU, a product with several vectors does the arithmetic of eight, so two would gain nothing.
template <Scalar T>
bool Engine<T>::can_go_in_step(int count) const {
    if (count < 3 || is_complex<T> || !traits_.sparse || stopped_ || !driver_->can_go_in_step()) return false;
    if (may_repartition_ && halo_is_large()) return false;
    const PreconditionerKind kind = ladder_.rung().preconditioner;
    // A resume may change multigrid, and only a single right-hand side has waypoints to make up for that.
    const bool may_resume = continuity_ != nullptr && continuity_->takes;
    if (!is_diagonal(kind) && (kind != PreconditionerKind::amg || may_resume)) return false;
    constexpr int vectors_for_each = 9;
    const double bytes = vectors_for_each * count * work_.rows * sizeof(T);
    return context_.ranks().all(2 * bytes < static_cast<double>(context_.device().free_bytes()));
}

template <Scalar T>
void Engine<T>::go_ahead(const T* b, int left, const Monitor& monitor, Report::Seconds& seconds) {
    const int count = ceil_divide(left, ceil_divide(left, most_side_by_side));
    std::optional<typename Driver<T>::Resumption> from;
    if (resumed_ && !resumed_->standing.bookmark.history.empty()) {
        if (resumed_->standing.bookmark.in_step == 0) return;
        if (resumed_->standing.bookmark.in_step == count) from = resumption();
        resumed_->standing.bookmark = {};  // it is of no use to one right-hand side
    }
    if (!can_go_in_step(count)) return;
    may_repartition_ = false;
    Stopwatch watch;
    const Vectors<T> sides = upload(KnownVectors<T>{b, count});
    ahead_ = {upload(KnownVectors<T>{x_, count})};
    context_.device().wait();
    seconds.upload += watch.lap();
    driver_->go_in_step(sides.block(), *ahead_, (left - 1) / count, std::move(from),
                        [&](Status status, const Outlook& outlook) {
                            status.right_hand_side = tally_.finished;
                            stopped_ = monitor && monitor(status);
                            if (stopped_ || Ladder(ladder_).objection(outlook)) return false;
                            stopped_ = pause(true);
                            return !stopped_;
                        });
    plan_ = driver_->tuner().choice();
    seconds.solve += watch.lap();
}

#define INSTANTIATE(T) template void Engine<T>::go_ahead(const T*, int, const Monitor&, Report::Seconds&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
