// BiCGStab (van der Vorst, 1992), preconditioned on the right so that its residual is the true one.
#include "krylov/bicgstab_kernels.hpp"
#include "krylov/methods.hpp"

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

private:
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
