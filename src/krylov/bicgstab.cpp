// BiCGStab (van der Vorst, 1992), preconditioned on the right so that its residual is the true one.
#include <array>

#include "krylov/bicgstab_kernels.hpp"
#include "krylov/methods.hpp"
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
          a_(problem.a.template scaled<T>(problem.scaling)),
          r_(device_, rows_),
          shadow_(device_, rows_),
          p_(device_, rows_),
          v_(device_, rows_),
          t_(device_, rows_),
          preconditioned_(device_, rows_, problem.preconditioner != nullptr ? 2 : 0),
          scalars_(device_) {}

    /// The residual too, since r̂ᴴr is often so small that it would not survive its replacement by b - A x.
    [[nodiscard]] int kept_vectors() const override { return static_cast<int>(kept().size()); }
    void copy_kept_vector(int index, void* to) override { device_.copy(to, kept()[index], r_.bytes()); }
    [[nodiscard]] std::vector<double> kept_scalars() const override {
        const T rho = scalars_.get().rho;
        return {real(rho), imaginary(rho)};
    }

private:
    [[nodiscard]] std::array<T*, 3> kept() const { return {r_.data(), shadow_.data(), p_.data()}; }

    /// Costs two halo exchanges and three reductions.
    void step() {
        const T* p = precondition(p_.data(), 0);
        a_->apply_and_dot(p, v_.data(), shadow_.data(), &scalars_->along);  // v = A M⁻¹ p,  r̂ᴴv
        collectives_.sum(&scalars_->along);
        device_.run(rows_, HalfStep<T>{r_.data(), v_.data(), scalars_.data()});
        const T* s = precondition(r_.data(), 1);
        a_->apply_and_dot(s, t_.data(), r_.data(), &scalars_->across);  // t = A M⁻¹ s,  sᴴt,  tᴴt
        collectives_.sum(&scalars_->across);
        device_.run(
            rows_,
            FullStep<T>{problem_.x, r_.data(), p, s, problem_.scaling, t_.data(), shadow_.data(), scalars_.data()},
            &scalars_->residual);
        collectives_.sum(&scalars_->residual);
        device_.run(rows_, UpdateDirection<T>{p_.data(), r_.data(), v_.data(), scalars_.data()});
        device_.run(Conclude<T>{scalars_.data(), progress_.data(), true});
    }

    /// A diagonal preconditioner is part of a_ already.
    const T* precondition(const T* vector, int slot) {
        if (problem_.preconditioner == nullptr) return vector;
        problem_.preconditioner->apply(vector, preconditioned_.column(slot));
        return preconditioned_.column(slot);
    }

    void begin() override {
        problem_.a.residual(problem_.b, problem_.x, r_.data(), &scalars_->residual.squared_norm);
        collectives_.sum(&scalars_->residual.squared_norm);
        shadow_.copy_from(r_.data());
        p_.copy_from(r_.data());
        device_.run(Conclude<T>{scalars_.data(), progress_.data(), false});
    }

    void take_up(const KeptVector& vector, std::span<const double> scalars) override {
        for (int index = 0; T * to : kept()) device_.copy(to, vector(index++), r_.bytes());
        device_.run(rows_, SquaredNorm<T>{r_.data()}, &scalars_->residual.squared_norm);
        collectives_.sum(&scalars_->residual.squared_norm);
        device_.run(Conclude<T>{scalars_.data(), progress_.data(), false});
        const T rho = from_parts<T>(scalars[0], scalars[1]);
        device_.upload(&scalars_->rho, &rho, sizeof(T));
    }

    void enqueue(Index steps) override {
        repeat(steps, problem_.capturable(), [this] { step(); });
    }

    Problem<T> problem_;
    Index rows_;
    std::shared_ptr<Operator<T>> a_;
    Buffer<T> r_;
    Buffer<T> shadow_;  ///< r̂
    Buffer<T> p_;
    Buffer<T> v_;
    Buffer<T> t_;
    Vectors<T> preconditioned_;
    Cell<Scalars<T>> scalars_;
};

}  // namespace
}  // namespace bicgstab

template <Scalar T>
std::unique_ptr<Method> make_bicgstab(const Problem<T>& problem) {
    return std::make_unique<bicgstab::BiCGStab<T>>(problem);
}

#define INSTANTIATE(T) template std::unique_ptr<Method> make_bicgstab(const Problem<T>&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
