// Pipelined conjugate gradients (Ghysels and Vanroose, 2014): one reduction a step, which travels while the
// sparse product runs. It pays for that with three more vectors and with rounding errors that grow faster,
// which residual replacement holds in check.
#include "krylov/methods.hpp"
#include "krylov/pipelined_cg_kernels.hpp"

namespace krylith {
namespace pipelined_cg {
namespace {

template <Scalar T>
class PipelinedConjugateGradient final : public Method {
public:
    explicit PipelinedConjugateGradient(const Problem<T>& problem)
        : Method(problem.a.context()),
          problem_(problem),
          rows_(problem.a.rows()),
          scaled_(problem.a.template scaled<T>(problem.scaling)),
          memory_(device_, rows_, 6),
          v_{problem.x,         memory_.column(0), memory_.column(1), memory_.column(2),
             memory_.column(3), memory_.column(4), memory_.column(5), problem.scaling},
          scalars_(device_),
          lanczos_(device_) {}

    [[nodiscard]] double condition_estimate() const override { return squared(lanczos_.condition()); }

    /// The last direction, with its step length and its rᴴu. The other vectors follow from that and x.
    [[nodiscard]] int kept_vectors() const override { return 1; }
    void copy_kept_vector(int /*index*/, void* to) override { device_.copy(to, v_.p, rows_ * sizeof(T)); }
    [[nodiscard]] std::vector<double> kept_scalars() const override {
        const Scalars scalars = scalars_.get();
        return {scalars.alpha, scalars.gamma};
    }

private:
    void step() {
        device_.run(rows_, UpdateVectors<T>{v_, scalars_.data()}, &scalars_->sums);
        sum_and_multiply(true);
    }

    void sum_and_multiply(bool stepped) {
        collectives_.start_sum(&scalars_->sums);
        scaled_->apply(v_.w, v_.n);
        collectives_.finish();
        device_.run(Conclude{scalars_.data(), progress_.data(), lanczos_.factor(), stepped});
    }

    void multiply_direction() {
        problem_.a.apply(v_.p, v_.s);
        scaled_->apply(v_.s, v_.z);
    }

    /// Makes every vector but x and p anew.
    void recompute(bool replaces) {
        problem_.a.residual(problem_.b, problem_.x, v_.n, &scalars_->sums.norm);
        scaled_->apply(v_.n, v_.w);
        if (replaces) multiply_direction();
        device_.run(rows_, AdoptResidual<T>{v_, replaces}, &scalars_->sums);
        sum_and_multiply(false);
    }

    void begin() override {
        replacements_.reset();
        lanczos_.restart();
        memory_.zero();
        scalars_.set({});
        recompute(false);
    }

    void take_up(const KeptVector& vector, std::span<const double> scalars) override {
        replacements_.reset();
        lanczos_.restart();
        Scalars last{};
        last.alpha = scalars[0];
        last.gamma = scalars[1];
        scalars_.set(last);
        device_.copy(v_.p, vector(0), rows_ * sizeof(T));
        multiply_direction();
        recompute(false);
    }

    void enqueue(Index steps) override {
        if (replacements_.due(state())) recompute(true);
        repeat(steps, problem_.capturable(), [this] { step(); });
    }

    Problem<T> problem_;
    Index rows_;
    std::shared_ptr<Operator<T>> scaled_;  ///< A D
    Vectors<T> memory_;
    State<T> v_;
    Cell<Scalars> scalars_;
    LanczosRecord lanczos_;
    ReplacementSchedule replacements_{100};
};

}  // namespace
}  // namespace pipelined_cg

template <Scalar T>
std::unique_ptr<Method> make_pipelined_cg(const Problem<T>& problem) {
    return std::make_unique<pipelined_cg::PipelinedConjugateGradient<T>>(problem);
}

#define INSTANTIATE(T) template std::unique_ptr<Method> make_pipelined_cg(const Problem<T>&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
