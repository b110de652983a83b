// How the engine takes a snapshot, and goes on from one.
#include "solver/engine.hpp"

namespace krylith {

template <Scalar T>
void Engine<T>::take_up_snapshot() {
    resumed_.swap(continuity_->resumed);
    Standing& standing = resumed_->standing;
    attempts_ = std::move(standing.attempts);
    first_legs_ = std::move(standing.first_legs);
    if (!ladder_.follow(standing.trail)) resumed_->standing.leave_rung();
    if (ladder_.trail().visits.front().preconditioner != rungs_.in_order.front().preconditioner)
        approach_.rungs.why_first = "the order of the attempts is that of the checkpoint";
}

template <Scalar T>
void Engine<T>::resume_driver() {
    driver_->resume(resumed_->standing.bookmark, [this](int index, T* vector) {
        system_.upload(resumed_->vectors.data() + index * system_.user_rows(), vector);
    });
}

template <Scalar T>
bool Engine<T>::pause(std::optional<T*> x) {
    return continuity_ != nullptr && continuity_->pause([&] { return snapshot(x); });
}

template <Scalar T>
Snapshot<T> Engine<T>::snapshot(std::optional<T*> x) {
    tally_.messages += driver_->take_messages();
    Snapshot<T> taken{{tally_, attempts_, first_legs_, ladder_.trail(), {}, {}}, {}};
    if (driver_->ready() && driver_->tuner().settled()) taken.standing.plan = driver_->tuner().plan();
    if (!x) return taken;

    const Index rows = system_.user_rows();
    system_.download(driver_->best_so_far(), *x);
    context_.ranks().agree([&] { taken.vectors.resize(rows * driver_->state_vectors()); });
    Bookmark& mark = taken.standing.bookmark;
    mark = driver_->bookmark(
        [&](int index, const T* vector) { system_.download(vector, taken.vectors.data() + index * rows); });
    mark.history.insert(mark.history.begin(), abandoned_.begin(), abandoned_.end());
    mark.attempt_start += std::ssize(abandoned_);
    return taken;
}

#define INSTANTIATE(T)                           \
    template void Engine<T>::take_up_snapshot(); \
    template void Engine<T>::resume_driver();    \
    template bool Engine<T>::pause(std::optional<T*>);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
