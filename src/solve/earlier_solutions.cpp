#include "solve/earlier_solutions.hpp"

#include <numeric>

#include "linalg/sparse/sparse_matrix.hpp"
#include "linalg/vector_kernels.hpp"
#include "solve/recycling_kernels.hpp"

namespace krylith {
namespace {

/// They give a GPU enough threads, and are still quick to add up.
constexpr Index most_partial_sketches = 512;
constexpr Index least_runs = 16;

template <class T>
T dot(const std::vector<T>& a, const std::vector<T>& b) {
    return std::transform_reduce(a.begin(), a.end(), b.begin(), T{0}, std::plus{},
                                 [](T left, T right) { return conjugate(left) * right; });
}

template <class T>
double length(const std::vector<T>& a) {
    return std::sqrt(real(dot(a, a)));
}

template <class T>
void subtract(std::vector<T>& a, T weight, const std::vector<T>& b) {
    for (std::size_t i = 0; i < a.size(); ++i) a[i] -= weight * b[i];
}

/// Minimises ‖r - Σ weights columns‖ as columns come, by modified Gram-Schmidt, which is backward stable for that
/// (Björck, 1967). Solutions in a time loop differ from the span of the others by little more than the tolerance, and
/// the normal equations would lose just that part.
template <class T>
class LeastSquares {
public:
    explicit LeastSquares(std::vector<T> r) : r_(std::move(r)), residual_(length(r_)) {}

    [[nodiscard]] double residual() const { return residual_; }

    /// A column is left out, with a weight of zero, unless it takes more than `least_share` off the residual's square.
    void add(std::vector<T> column, double least_share = 0) {
        // Rounding may be all that is new in a column. Noise takes a share of about one over the sketch's length.
        constexpr double near_rounding = 1e-10;
        constexpr double beyond_noise = 16.0 / sketch_length;
        const double whole = length(column);
        Step step{offered_++};
        for (const Step& earlier : steps_) {
            step.above.push_back(dot(earlier.q, column));
            subtract(column, step.above.back(), earlier.q);
        }
        step.diagonal = length(column);
        if (!(step.diagonal > 4 * epsilon<T> * whole)) return;
        for (T& entry : column) entry = entry / step.diagonal;
        step.part = dot(column, r_);
        if (step.diagonal < near_rounding * whole) least_share = std::max(least_share, beyond_noise);
        if (!(squared(step.part) > least_share * squared(residual_))) return;
        subtract(r_, step.part, column);
        residual_ = length(r_);
        step.q = std::move(column);
        steps_.push_back(std::move(step));
    }

    [[nodiscard]] std::vector<T> weights() const {
        std::vector<T> found(offered_, T{0});
        for (std::size_t i = steps_.size(); i-- > 0;) {
            T sum = steps_[i].part;
            for (std::size_t j = i + 1; j < steps_.size(); ++j) sum -= steps_[j].above[i] * found[steps_[j].column];
            found[steps_[i].column] = sum / steps_[i].diagonal;
        }
        return found;
    }

private:
    struct Step {
        int column;
        std::vector<T> q{};
        std::vector<T> above{};  ///< the column of R
        double diagonal = 0;
        T part = 0;  ///< of r along q
    };

    std::vector<T> r_;
    double residual_;
    std::vector<Step> steps_;
    int offered_ = 0;
};

}  // namespace

template <Scalar T>
void change_units(T* x, const EquilibratedMatrix<T>* from, const EquilibratedMatrix<T>* to) {
    const auto columns = [](const EquilibratedMatrix<T>* a) {
        return a != nullptr && a->is_scaled() ? a->equilibration().columns() : nullptr;
    };
    const Matrix<T>& a = (from != nullptr ? from : to)->given();
    const ChangeUnits<T> kernel{x, columns(from), columns(to)};
    if (kernel.from != kernel.to) a.context().device().run(a.rows(), kernel);
}

template <Scalar T>
T* EarlierSolutions<T>::add(const ScaledSystem<T>& system, int room) {
    const Matrix<T>& a = system.matrix().scaled();
    if (size() < room) {
        if (size() % block == 0) {
            Vectors<T> more;
            a.context().ranks().agree([&] { more = Vectors<T>(a.context().device(), a.rows(), block); });
            blocks_.push_back(std::move(more));
        }
        solutions_.push_back({blocks_.back().column(size() % block), 0});
    }
    Solution& oldest = *std::ranges::min_element(solutions_, {}, &Solution::number);
    oldest = {oldest.x, ++added_};
    system.copy(oldest.x, system.x());
    return oldest.x;
}

template <Scalar T>
void EarlierSolutions<T>::shrink_to(int room) {
    if (size() <= room) return;
    solutions_.resize(room);
    blocks_.resize(room / block);
}

template <Scalar T>
void EarlierSolutions<T>::follow(const EquilibratedMatrix<T>& from, const EquilibratedMatrix<T>& to) {
    for (Solution& solution : solutions_) {
        change_units(solution.x, &from, &to);
        solution.image.clear();
    }
    // Later, that would spoil the graphs of the method.
    matrix_takes_blocks_ = size() >= block;
    if (matrix_takes_blocks_) to.given().context().ranks().agree([&] { to.scaled().widen_to(block); });
}

template <Scalar T>
auto EarlierSolutions<T>::sketch(const ScaledSystem<T>& system) -> std::pair<Sketch, Sketch> {
    Matrix<T>& a = system.matrix().scaled();
    const Communicator& ranks = a.context().ranks();
    Device& device = a.context().device();
    const Index all_runs = ceil_divide<Index>(a.rows(), sketch_length);
    const Index runs = std::max(least_runs, ceil_divide(all_runs, most_partial_sketches));
    const auto parts = static_cast<int>(ceil_divide(all_runs, runs));
    constexpr Index whole = Index{most + 2} * sketch_length;
    if (sketches_.size() == 0) {
        Buffer<T> room;
        ranks.agree([&] { room = Buffer<T>(device, whole + Index{parts} * sketch_length); });
        sketches_ = std::move(room);
    }

    constexpr int words = sketch_length * sizeof(T) / sizeof(double);
    std::vector<Sketch*> wanted;
    const auto enqueue = [&](const T* x, Sketch& result) {
        T* partial = sketches_.data() + whole;
        device.run(Index{parts} * sketch_length, SketchRuns<T>{x, a.rows(), a.range().first, runs, partial});
        device.run(words, AddUp{reinterpret_cast<double*>(partial), words, parts,
                                reinterpret_cast<double*>(sketches_.data() + wanted.size() * sketch_length)});
        wanted.push_back(&result);
    };
    const auto enqueue_image = [&](const T* x, Sketch& result) {
        a.apply(x, system.scratch());
        enqueue(system.scratch(), result);
    };

    std::pair<Sketch, Sketch> given{{}, Sketch(sketch_length, T{0})};
    enqueue(system.b(), given.first);
    if (system.has_guess()) enqueue_image(system.x(), given.second);
    const auto is_known = [](const Solution& solution) { return !solution.image.empty(); };
    Vectors<T> images;
    for (int first = 0; first < size(); first += block) {
        const std::span<Solution> some = std::span(solutions_).subspan(first, std::min(block, size() - first));
        if (!matrix_takes_blocks_ || std::ssize(some) < block || std::ranges::any_of(some, is_known)) {
            for (Solution& solution : some) {
                if (!is_known(solution)) enqueue_image(solution.x, solution.image);
            }
            continue;
        }
        if (images.block().columns == 0) ranks.agree([&] { images = Vectors<T>(device, a.rows(), block); });
        a.apply_to_each(blocks_[first / block].block(), images.block(), nullptr);
        for (int j = 0; j < block; ++j) enqueue(images.column(j), some[j].image);
    }

    std::vector<T> all = sketches_.download(std::ssize(wanted) * sketch_length);
    ranks.sum_each(std::span(reinterpret_cast<double*>(all.data()), wanted.size() * words));
    for (auto next = all.begin(); Sketch * result : wanted) {
        result->assign(next, next + sketch_length);
        next += sketch_length;
    }
    return given;
}

template <Scalar T>
std::optional<Residual> EarlierSolutions<T>::improve(ScaledSystem<T>& system, const Residual& of_guess,
                                                     double least_gain,
                                                     const std::function<bool(const Residual&)>& is_welcome) {
    static_assert(most <= AddCombination<T>::most);
    Matrix<T>& a = system.matrix().scaled();
    // The caller's operator may have changed without a word.
    const bool may_be_outdated = dynamic_cast<SparseMatrix<T>*>(&a) == nullptr &&
                                 std::ranges::any_of(solutions_, [](const Solution& s) { return !s.image.empty(); });
    auto [r, image_of_guess] = sketch(system);
    const double of_zero = length(r);
    subtract(r, T{1}, image_of_guess);
    LeastSquares<T> fit(std::move(r));
    // A guess from a coarser mesh has a larger residual than zero, which is no reason to give it up.
    const double to_beat = std::min(fit.residual(), of_zero) / least_gain;

    std::vector<const Solution*> latest_first;
    for (const Solution& solution : solutions_) latest_first.push_back(&solution);
    std::ranges::sort(latest_first, std::greater{}, &Solution::number);
    for (const Solution* solution : latest_first) fit.add(solution->image);
    // The guess keeps its weight, and so its part in a null space, unless another halves the residual.
    fit.add(std::move(image_of_guess), 0.75);
    if (!(fit.residual() < to_beat)) return {};

    const std::vector<T> weights = fit.weights();
    AddCombination<T> combination{system.x(), T{1} + weights.back()};
    for (int j = 0; j < size(); ++j) {
        if (weights[j] == T{0}) continue;
        combination.vectors[combination.count] = latest_first[j]->x;
        combination.weights[combination.count++] = weights[j];
    }
    while (combination.count % AddCombination<T>::group != 0) combination.vectors[combination.count++] = system.x();
    const bool had_guess = system.has_guess();
    if (had_guess) system.copy(system.verified(), system.x());
    a.context().device().run(a.rows(), combination);
    const Residual found = system.verify();
    const bool tries_again = may_be_outdated && found.norm > 4 * fit.residual() && !found.suffices;
    if (!tries_again && found.beats(of_guess) && found.reached() <= of_guess.reached() && is_welcome(found)) {
        system.take_as_guess();
        return found;
    }
    had_guess ? system.copy(system.x(), system.verified())
              : a.context().device().zero(system.x(), a.rows() * sizeof(T));
    if (!tries_again) return {};
    for (Solution& solution : solutions_) solution.image.clear();
    return improve(system, of_guess, least_gain, is_welcome);
}

#define INSTANTIATE(T)                  \
    template class EarlierSolutions<T>; \
    template void change_units(T*, const EquilibratedMatrix<T>*, const EquilibratedMatrix<T>*);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
