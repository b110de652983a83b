// When the engine takes several right-hand sides in step.
#include "core/stopwatch.hpp"
#include "solver/engine.hpp"

namespace krylith {

// On a GPU, a product with several vectors does the arithmetic of eight, so two would gain nothing. A snapshot holds
// the state of one right-hand side.
template <Scalar T>
bool Engine<T>::can_go_in_step(int count) const {
    if (count < 3 || is_complex<T> || !traits_.sparse || stopped_ || !driver_->can_go_in_step()) return false;
    if ((continuity_ != nullptr && continuity_->takes) || (may_repartition_ && halo_is_large())) return false;
    const PreconditionerKind kind = ladder_.rung().preconditioner;
    if (!is_diagonal(kind) && kind != PreconditionerKind::amg) return false;
    constexpr int vectors_for_each = 9;
    const double bytes = vectors_for_each * count * work_.rows * sizeof(T);
    return context_.ranks().all(2 * bytes < static_cast<double>(context_.device().free_bytes()));
}

template <Scalar T>
std::optional<HeadStart<T>> Engine<T>::go_ahead(const T* b, const T* x, int left, const Monitor& monitor,
                                                Report::Seconds& seconds) {
    const int count = ceil_divide(left, ceil_divide(left, most_side_by_side));
    if (!can_go_in_step(count)) return {};
    may_repartition_ = false;
    Stopwatch watch;
    const Vectors<T> sides = upload(KnownVectors<T>{b, count});
    Vectors<T> guesses = upload(KnownVectors<T>{x, count});
    context_.device().wait();
    seconds.upload += watch.lap();
    HeadStart<T> ahead = driver_->go_in_step(sides.block(), std::move(guesses), (left - 1) / count,
                                             [&](Status status, const Outlook& outlook) {
                                                 status.right_hand_side = tally_.finished;
                                                 stopped_ = (monitor && monitor(status)) || pause(std::nullopt);
                                                 return !stopped_ && !Ladder(ladder_).objection(outlook);
                                             });
    plan_ = driver_->tuner().choice();
    seconds.solve += watch.lap();
    return ahead;
}

#define INSTANTIATE(T) \
    template std::optional<HeadStart<T>> Engine<T>::go_ahead(const T*, const T*, int, const Monitor&, Report::Seconds&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
