// The window holds some Ritz vectors beyond the wanted ones, which keep the next eigenvalues from slowing the last. The
// first of those guards also tell that nothing lower is on its way, and are preconditioned until they do.
#include "eigen/lobpcg.hpp"

#include <algorithm>
#include <numeric>

#include "eigen/lobpcg_kernels.hpp"
#include "linalg/vector_kernels.hpp"

namespace krylith {
namespace {

constexpr int watching_guards = 2;
/// The residual of a locked vector adds to those of all later ones.
constexpr double margin_for_locking = 0.1;
/// Where rounding keeps a residual above rtol, the iteration goes on until it has five digits or reaches this backward
/// error. If it has gained nothing for so many steps, what the verification accepts will do.
constexpr double enough_digits = 1e-5;
constexpr double attainable = 2e-15;
constexpr int patience = 8;
constexpr double most_digits = 16;

int guards_for(int window) { return std::max(4, window / 3); }

/// to = from / √mass
template <class T>
void normalise(Device& device, Block<T> from, int j, double mass, T* to) {
    device.run(from.rows, Rescale<T>{from.column(j), to, 0, 1 / std::sqrt(mass)});
}

}  // namespace

template <Scalar T>
Lobpcg<T>::Lobpcg(const PairCheck<T>& pencil, const LobpcgTask& task)
    : pencil_(pencil),
      workers_(pencil.context()),
      task_(task),
      guards_(guards_for(task.window)),
      space_(pencil, task.sign, 3 * (task.window + guards_)),
      locked_(workers_.vectors<T>(pencil.range().count, task.count - task.window)),
      m_locked_(workers_.vectors<T>(pencil.range().count, pencil.has_mass() ? task.count - task.window : 0)),
      parts_(workers_.allocate<T>(Index{task.count - task.window} * (task.window + guards_))),
      fresh_(block_size()) {}

template <Scalar T>
int Lobpcg<T>::block_size() const {
    return static_cast<int>(std::min<Index>(wanted_in_window() + guards_, task_.most_finite - locked()));
}

template <Scalar T>
void Lobpcg<T>::start(int count, const std::function<void(int, T*)>& fill) {
    count = std::min(count, block_size());
    for (int j = 0; j < count; ++j) fill(j, space_.w(count).column(j));
    fault_ = space_.advance(count, count);
    judge();
    // Given vectors may all lack a lower mode, so there are as many random ones as without them.
    fresh_ = block_size();
    moving_.clear();
}

template <Scalar T>
void Lobpcg<T>::step(const Inverse& inverse) {
    Device& device = workers_.device();
    const Block<T> r = space_.spare();
    const RowRange rows = pencil_.range();
    std::vector<double> sizes;
    moving_.resize(std::min(moving(), block_size() - fresh_));
    // A second vector costs next to nothing, and spares a GPU the start of cuBLAS.
    if (moving() == 1 && fresh_ == 0 && moving_[0] + 1 < space_.size()) moving_.push_back(moving_[0] + 1);
    for (const int j : moving_) {
        const auto place = static_cast<int>(sizes.size());
        if (place != j) device.copy(r.column(place), r.column(j), rows.count * sizeof(T));
        sizes.push_back(norms_[j].residual);
    }
    for (int k = 0; k < fresh_; ++k) {
        device.run(rows.count, lobpcg::RandomForces<T>{pencil_.a_sizes(), pencil_.m_sizes(), rows.first, seed_++,
                                                       r.column(moving() + k)});
        sizes.push_back(std::sqrt(static_cast<double>(rows.global)));
    }
    for (double& size : sizes) size = size > 0 ? size : 1;
    const auto count = static_cast<int>(sizes.size());
    inverse(r.part(0, count), sizes, space_.w(count));
    // A residual has nothing of the known modes, but a random force has, and the inverse magnifies that.
    for (int pass = 0; pass < (fresh_ > 0 ? 2 : 1); ++pass) {
        space_.project(count);
        project_off_locked(space_.w(count));
    }
    fault_ = space_.advance(count, block_size(), moving_);
    // A stall may come from rounding, but slow progress must not pay for that suspicion often.
    if (--steps_to_refresh_ < 0 && idle_steps_ > 2) {
        space_.refresh();
        steps_to_refresh_ = 4 << std::min(refreshes_++, 4);
    }
    judge();
    if (fault_ != Fault::none) return;

    const int beyond = task_.count - locked() - task_.window;
    const int group = std::min(beyond, ceil_divide(task_.window, 2));
    const int leading = std::min(moving_.empty() ? converged_ : moving_.front(), converged_);
    if (beyond > 0 && leading >= group) lock(std::min(leading, beyond));
    // One that came late may displace a locked one.
    const int next = wanted_in_window();
    if (has_converged() && locked() > 0 && next < space_.size() &&
        values()[next] < std::ranges::max(locked_values_) - task_.rtol * std::fabs(values()[next]) - rounding_)
        release_highest();
}

template <Scalar T>
void Lobpcg<T>::project_off_locked(Block<T> w) {
    if (locked() == 0 || w.columns == 0) return;
    Device& device = workers_.device();
    const Block<T> along = space_.spare().part(0, w.columns);
    device.inner_products((pencil_.has_mass() ? m_locked_ : locked_).part(0, locked()), w, parts_.data());
    workers_.sum(parts_.data(), Index{locked()} * w.columns);
    device.combine_columns(locked_.part(0, locked()), parts_.data(), along);
    device.run(w.rows * w.columns, lobpcg::SubtractBlock<T>{w, along});
}

/// The factor by which a pair misses its aim.
template <Scalar T>
double Lobpcg<T>::shortfall(const PairNorms& norms) const {
    const double verified = pencil_.relative(norms, task_.rtol, task_.atol) / task_.rtol;
    const bool meets_atol = norms.plain_residual <= task_.atol * norms.plain_mass;
    if (idle_steps_ >= patience || meets_atol || norms.residual == 0) return verified;
    const double margin = task_.count - locked() > task_.window ? margin_for_locking : 1;
    const double digits = norms.residual / norms.force / std::max(enough_digits, task_.rtol);
    return std::max(verified / margin, std::min(digits, norms.backward_error() / attainable));
}

template <Scalar T>
void Lobpcg<T>::judge() {
    if (fault_ != Fault::none) return;
    norms_ = space_.measure();
    const int wanted = wanted_in_window();
    const int size = space_.size();
    fresh_ = std::max(0, block_size() - size);
    moving_.clear();
    converged_ = 0;
    residual_ = size < wanted ? HUGE_VAL : 0;
    digits_left_ = most_digits * std::max(0, wanted - size);
    if (size > 0) rounding_ = 1e-14 * squared(norms_[0].vector) / space_.mass_of(0);
    for (int j = 0; j < std::min(size, wanted + (thorough_ ? guards_ : watching_guards)); ++j) {
        const PairNorms& norms = norms_[j];
        double missed = shortfall(norms);
        if (j < wanted) {
            residual_ = std::max(residual_, pencil_.relative(norms, task_.rtol, task_.atol));
            converged_ += missed <= 1 ? 1 : 0;
        } else if (!thorough_) {
            // A guard is done once its error is small beside its distance from the wanted values, or is small anyway.
            const double error = norms.residual / norms.force * norms.value;
            missed = std::fmin(missed * std::sqrt(task_.rtol),
                               error / std::fabs(0.1 * (values()[j] - values()[wanted - 1])));
        }
        if (missed <= 1) continue;
        moving_.push_back(j);
        digits_left_ += std::fmin(std::log10(missed), most_digits);
    }
    idle_steps_ = digits_left_ < least_digits_ - 0.1 ? 0 : idle_steps_ + 1;
    if (idle_steps_ == 0) least_digits_ = digits_left_;
    // Where M has no more directions, random vectors bring none.
    if (size >= wanted && idle_steps_ > 2) fresh_ = 0;
}

template <Scalar T>
void Lobpcg<T>::lock(int count) {
    Device& device = workers_.device();
    for (int j = 0; j < count; ++j) {
        normalise(device, space_.x(), j, space_.mass_of(j), locked_.column(locked()));
        if (pencil_.has_mass()) normalise(device, space_.mx(), j, space_.mass_of(j), m_locked_.column(locked()));
        locked_values_.push_back(values()[j]);
    }
    fault_ = space_.restart(count);
    least_digits_ = HUGE_VAL;
    idle_steps_ = 0;
    judge();
}

template <Scalar T>
void Lobpcg<T>::release_highest() {
    const auto highest = static_cast<int>(std::ranges::max_element(locked_values_) - locked_values_.begin());
    for (const Vectors<T>* block : {&locked_, &m_locked_}) {
        if (block->block().columns > 0 && highest != locked() - 1)
            workers_.device().copy(block->column(highest), block->column(locked() - 1),
                                   pencil_.range().count * sizeof(T));
    }
    locked_values_[highest] = locked_values_.back();
    locked_values_.pop_back();
    lock(1);
}

template <Scalar T>
void Lobpcg<T>::search_on(bool thorough) {
    thorough_ = thorough_ || thorough;
    fault_ = space_.restart();
    least_digits_ = HUGE_VAL;
    idle_steps_ = 0;
    judge();
    if (thorough) fresh_ = block_size();
}

template <Scalar T>
Modes<T> Lobpcg<T>::modes() const {
    std::vector<double> all = locked_values_;
    all.insert(all.end(), values().begin(), values().begin() + std::min(space_.size(), task_.count - locked()));
    std::vector<int> order(all.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](int j) { return all[j]; });
    Modes<T> found{{}, workers_.vectors<T>(pencil_.range().count, static_cast<int>(all.size()))};
    for (const int j : order) {
        T* column = found.vectors.column(static_cast<int>(found.values.size()));
        j < locked() ? normalise(workers_.device(), locked_.block(), j, 1, column)
                     : normalise(workers_.device(), space_.x(), j - locked(), space_.mass_of(j - locked()), column);
        found.values.push_back(all[j]);
    }
    return found;
}

template <Scalar T>
Modes<T> dense_modes(const PairCheck<T>& pencil, int count, double sign) {
    const Workers workers(pencil.context());
    const RowRange rows = pencil.range();
    const auto order = static_cast<int>(rows.global);
    RitzSpace<T> space(pencil, sign, order);
    workers.device().run(rows.count * order, lobpcg::UnitVectors<T>{pencil.a_sizes(), rows.first, space.w(order)});
    space.advance(order, count);
    Modes<T> found{space.values(), workers.vectors<T>(rows.count, space.size())};
    for (int j = 0; j < space.size(); ++j)
        normalise(workers.device(), space.x(), j, space.mass_of(j), found.vectors.column(j));
    return found;
}

#define INSTANTIATE(T)        \
    template class Lobpcg<T>; \
    template Modes<T> dense_modes(const PairCheck<T>&, int, double);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
