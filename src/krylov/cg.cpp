// Preconditioned conjugate gradients (Hestenes and Stiefel, 1952), for definite matrices of either sign.
#include "krylov/cg_kernels.hpp"
#include "krylov/methods.hpp"
#include "linalg/vector_kernels.hpp"

namespace krylith {
namespace cg {
namespace {

template <Scalar S>
class ConjugateGradient final : public Method {
    using T = Wide<S>;

public:
    explicit ConjugateGradient(const Problem<S>& problem)
        : Method(problem.a.context()),
          problem_(problem),
          rows_(problem.a.rows()),
          a_(problem.a.template scaled<S>(nullptr)),
          r_(device_, rows_),
          p_(device_, rows_),
          q_(device_, rows_),
          exact_(device_, is_single<S> ? rows_ : 0),
          scalars_(device_) {
        if (problem.preconditioner != nullptr) {
            z_ = {q_.data(), nullptr, true};  // q is free from the update of r to the next product
        } else if constexpr (is_single<S>) {
            narrow_scaling_ = Buffer<S>(device_, problem.scaling != nullptr ? rows_ : 0);
            device_.run(narrow_scaling_.size(), Convert<T, S>{problem.scaling, narrow_scaling_.data()});
            z_ = {r_.data(), narrow_scaling_.data(), false};
        } else {
            z_ = {r_.data(), problem.scaling, false};
        }
    }

private:
    /// Costs one halo exchange and two reductions, and never waits for the device.
    void step() {
        a_->apply_and_dot(p_.data(), q_.data(), p_.data(), &scalars_->curvature);  // q = A p,  pᴴq
        collectives_.sum(&scalars_->curvature);
        device_.run(rows_, UpdateResidual<S>{r_.data(), q_.data(), z_, scalars_.data()}, &scalars_->residual.own);
        precondition_and_sum();  // z = M⁻¹ r,  rᴴz,  rᴴr
        device_.run(rows_, UpdateDirection<S>{problem_.x, p_.data(), z_, scalars_.data()});
        device_.run(Conclude<T>{scalars_.data(), progress_.data(), true});
    }

    void precondition_and_sum() {
        if (z_.stored) {
            problem_.preconditioner->apply_and_dot(r_.data(), q_.data(), r_.data(), &scalars_->residual.general);
        }
        collectives_.sum(&scalars_->residual);
    }

    /// r = b - A x, computed in double precision.
    void recompute_residual(bool replaces) {
        T* exact = exact_.data();
        if constexpr (!is_single<S>) exact = r_.data();
        problem_.a.residual(problem_.b, problem_.x, exact, &scalars_->residual.own.norm);
        device_.run(rows_, AdoptResidual<S>{exact, r_.data(), z_, replaces}, &scalars_->residual.own);
        precondition_and_sum();
        device_.run(Conclude<T>{scalars_.data(), progress_.data(), false});
    }

    void begin() override {
        replacements_.reset();
        recompute_residual(false);
        device_.run(rows_, FirstDirection<S>{p_.data(), z_});
    }

    void enqueue(Index steps) override {
        if (is_single<S> && replacements_.due(state())) recompute_residual(true);
        repeat(steps, problem_.capturable(), [this] { step(); });
    }

    Problem<S> problem_;
    Index rows_;
    std::shared_ptr<Operator<S>> a_;
    Buffer<S> r_;
    Buffer<S> p_;
    Buffer<S> q_;
    Buffer<S> narrow_scaling_;
    Buffer<T> exact_;
    Preconditioned<S> z_{};
    Cell<Scalars<T>> scalars_;
    ReplacementSchedule replacements_{10};
};

}  // namespace
}  // namespace cg

template <Scalar S>
std::unique_ptr<Method> make_cg(const Problem<S>& problem) {
    return std::make_unique<cg::ConjugateGradient<S>>(problem);
}

#define INSTANTIATE(S) template std::unique_ptr<Method> make_cg(const Problem<S>&);
KRYLITH_FOR_ALL_SCALARS(INSTANTIATE)

}  // namespace krylith
