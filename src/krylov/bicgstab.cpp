// BiCGStab (van der Vorst, 1992), preconditioned on the right so that its residual is the true one.
// Several right-hand sides each have their own recurrence, and share the passes over the matrix and the messages.
#include "krylov/bicgstab_kernels.hpp"
#include "krylov/methods.hpp"
#include "krylov/resident.hpp"
#include "linalg/vector_kernels.hpp"

namespace krylith {
namespace bicgstab {
namespace {

template <Scalar T>
class BiCGStab final : public Method {
public:
    explicit BiCGStab(const Problem<T>& problem)
        : Method(problem.a.context()),
          problem_(problem),
          rows_(problem.a.rows()),
          count_(problem.right_hand_sides),
          a_(problem.a.template scaled<T>(problem.scaling)),
          memory_(device_, rows_, count_ * (problem.preconditioner != nullptr ? 7 : 5)),
          r_(vectors(0)),
          shadow_(vectors(1)),
          p_(vectors(2)),
          v_(vectors(3)),
          t_(vectors(4)),
          scalars_(device_) {
        problem.a.widen_to(count_);
        a_->widen_to(count_);
        if (problem.preconditioner != nullptr) problem.preconditioner->widen_to(count_);
    }

    /// r, r̂ and p. The residual is among them since r̂ᴴr is often so small that it would not survive its replacement by
    /// b - A x.
    [[nodiscard]] int kept_vectors() const override { return 3 * count_; }
    void copy_kept_vector(int index, void* to) override { device_.copy(to, memory_.column(index), rows_ * sizeof(T)); }
    [[nodiscard]] std::vector<double> kept_scalars() const override {
        const Scalars<T> now = scalars_.get();
        std::vector<double> parts;
        for (const T rho : std::span(now.rho, count_)) parts.insert(parts.end(), {real(rho), imaginary(rho)});
        return parts;
    }

private:
    [[nodiscard]] Block<T> vectors(int place) const { return memory_.part(place * count_, count_); }

    /// Costs two halo exchanges and three reductions.
    void step() {
        const Block<T> p = precondition(p_, 5);
        a_->apply_and_dot(p, v_.data, shadow_.data, scalars_->along);  // v = A M⁻¹ p,  r̂ᴴv
        collectives_.sum(scalars_->along, count_);
        for_each_moving([&](int j) { return HalfStep<T>{r_.column(j), v_.column(j), scalars_.data(), j}; });
        const Block<T> s = precondition(r_, 6);
        a_->apply_and_dot(s, t_.data, r_.data, scalars_->across);  // t = A M⁻¹ s,  sᴴt,  tᴴt
        collectives_.sum(scalars_->across, count_);
        for_each_moving([&](int j) {
            return FullStep<T>{problem_.x + j * problem_.stride,
                               r_.column(j),
                               p.column(j),
                               s.column(j),
                               problem_.scaling,
                               t_.column(j),
                               shadow_.column(j),
                               scalars_.data(),
                               j};
        });
        collectives_.sum(scalars_->residual, count_);
        for_each_moving([&](int j) {
            return UpdateDirection<T>{p_.column(j), r_.column(j), v_.column(j), scalars_.data(), j};
        });
        device_.run(Conclude<T>{scalars_.data(), count_, progress_.data(), true});
    }

    /// Runs a kernel for each right-hand side that has not converged.
    template <class Make>
    void for_each_moving(const Make& make) {
        using Kernel = decltype(make(0));
        device_.run(rows_, Batched<Kernel>(count_, [&](int j) {
                        typename Batched<Kernel>::One one{make(j), scalars_->resting + j, nullptr};
                        if constexpr (SumKernel<Kernel>) one.result = scalars_->residual + j;
                        return one;
                    }));
    }

    /// A diagonal preconditioner is part of a_ already.
    Block<T> precondition(Block<T> given, int place) {
        if (problem_.preconditioner == nullptr) return given;
        problem_.preconditioner->apply_to_each(given, vectors(place), nullptr);
        return vectors(place);
    }

    void judge_residuals() {
        collectives_.sum(scalars_->squared_norm, count_);
        device_.run(Conclude<T>{scalars_.data(), count_, progress_.data(), false});
    }

    void begin() override {
        problem_.a.residual(problem_.b, {problem_.x, count_, problem_.stride}, r_.data, scalars_->squared_norm);
        for (const Block<T>& to : {shadow_, p_}) device_.copy(to.data, r_.data, count_ * r_.stride * sizeof(T));
        judge_residuals();
    }

    void take_up(const KeptVector& vector, std::span<const double> scalars) override {
        for (int index = 0; index < kept_vectors(); ++index)
            device_.copy(memory_.column(index), vector(index), rows_ * sizeof(T));
        std::vector<T> rho;
        for (Index j = 0; j < count_; ++j) {
            device_.run(rows_, SquaredNorm<T>{r_.data + j * r_.stride}, scalars_->squared_norm + j);
            rho.push_back(from_parts<T>(scalars[2 * j], scalars[2 * j + 1]));
        }
        judge_residuals();
        device_.upload(scalars_->rho, rho.data(), count_ * sizeof(T));
    }

    void enqueue(Index steps) override {
        if constexpr (!is_complex<T>) {
            const Resident kept{problem_.x, r_.data, shadow_.data,     p_.data,
                                v_.data,    t_.data, problem_.scaling, scalars_.data()};
            const bool plain = count_ == 1 && problem_.preconditioner == nullptr && !nested_;
            if (plain && take_resident_steps(*a_, kept, progress_.data(), steps)) return;
        }
        repeat(steps, problem_.capturable(), [this] { step(); });
    }

    Problem<T> problem_;
    Index rows_;
    int count_;
    std::shared_ptr<Operator<T>> a_;
    Vectors<T> memory_;  ///< the five below, then M⁻¹ p and M⁻¹ s
    Block<T> r_;
    Block<T> shadow_;  ///< r̂
    Block<T> p_;
    Block<T> v_;
    Block<T> t_;
    Cell<Scalars<T>> scalars_;
};

}  // namespace
}  // namespace bicgstab

template <Scalar T>
std::unique_ptr<Method> make_bicgstab(const Problem<T>& problem) {
    return std::make_unique<bicgstab::BiCGStab<T>>(problem);
}

const MethodType& bicgstab_method() {
    static const MethodType type{
        .name = "bicgstab",
        .batched = true,
        .relative_cost = 2,
        .work = [](const MethodSpec&, double) { return StepWork{16, 12, 4, 3, 7, 2, 2, true}; },
        .factories = MethodType::in_double(
            [](const auto& problem, const MethodSpec&, Spectrum&) { return make_bicgstab(problem); })};
    return type;
}

#define INSTANTIATE(T) template std::unique_ptr<Method> make_bicgstab(const Problem<T>&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
