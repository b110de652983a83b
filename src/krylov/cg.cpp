// Preconditioned conjugate gradients (Hestenes and Stiefel, 1952), for definite matrices of either sign.
// With xᵀy in place of xᴴy it is COCG (van der Vorst and Melissen, 1990), for complex symmetric ones.
#include "krylov/cg_kernels.hpp"
#include "krylov/methods.hpp"
#include "linalg/vector_kernels.hpp"

namespace krylith {
namespace cg {
namespace {

template <Scalar S, Scalar C>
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
          scalars_(device_),
          lanczos_(device_) {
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

    [[nodiscard]] double condition_estimate() const override { return squared(lanczos_.condition()); }

    /// The direction. The residual follows from x.
    [[nodiscard]] int kept_vectors() const override { return 1; }
    void copy_kept_vector(int /*index*/, void* to) override {
        device_.run(rows_, Convert<S, T>{p_.data(), static_cast<T*>(to)});
    }

private:
    /// Costs one halo exchange and two reductions, and never waits for the device.
    void step() {
        apply_and_pair(*a_, p_.data(), &scalars_->curvature);  // q = A p,  pᴴq
        collectives_.sum(&scalars_->curvature);
        device_.run(rows_, UpdateResidual<S, C>{r_.data(), q_.data(), z_, scalars_.data()}, &scalars_->residual.own);
        precondition_and_sum();  // z = M⁻¹ r,  rᴴz,  rᴴr
        device_.run(rows_, UpdateDirection<S, C>{problem_.x, p_.data(), z_, scalars_.data()});
        device_.run(Conclude<T, C>{scalars_.data(), progress_.data(), lanczos_.factor(), true});
    }

    /// q = B v, with this rank's part of the form of v and q.
    void apply_and_pair(Operator<S>& b, const S* v, Overlap<T>* sums) {
        if constexpr (is_complex<C>) {
            b.apply(v, q_.data());
            device_.run(rows_, BilinearForm<S>{v, q_.data()}, &sums->with_other);
        } else {
            b.apply_and_dot(v, q_.data(), v, sums);
        }
    }

    void precondition_and_sum() {
        if (z_.stored) apply_and_pair(*problem_.preconditioner, r_.data(), &scalars_->residual.general);
        collectives_.sum(&scalars_->residual);
    }

    /// r = b - A x, computed in double precision.
    void recompute_residual(bool replaces) {
        T* exact = exact_.data();
        if constexpr (!is_single<S>) exact = r_.data();
        problem_.a.residual(problem_.b, problem_.x, exact, &scalars_->residual.own.norm);
        device_.run(rows_, AdoptResidual<S, C>{exact, r_.data(), z_, replaces}, &scalars_->residual.own);
        precondition_and_sum();
        device_.run(Conclude<T, C>{scalars_.data(), progress_.data(), lanczos_.factor(), false});
    }

    void begin() override {
        replacements_.reset();
        lanczos_.restart();
        recompute_residual(false);
        device_.run(rows_, FirstDirection<S>{p_.data(), z_});
    }

    void take_up(const KeptVector& vector, std::span<const double> /*scalars*/) override {
        begin();
        device_.run(rows_, Convert<T, S>{static_cast<const T*>(vector(0)), p_.data()});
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
    Cell<Scalars<T, C>> scalars_;
    LanczosRecord lanczos_;
    ReplacementSchedule replacements_{10};
};

}  // namespace
}  // namespace cg

template <Scalar S>
std::unique_ptr<Method> make_cg(const Problem<S>& problem) {
    return std::make_unique<cg::ConjugateGradient<S, double>>(problem);
}

template <Scalar S>
std::unique_ptr<Method> make_cocg(const Problem<S>& problem) {
    return std::make_unique<cg::ConjugateGradient<S, Wide<S>>>(problem);
}

#define INSTANTIATE(S)                                           \
    template std::unique_ptr<Method> make_cg(const Problem<S>&); \
    template std::unique_ptr<Method> make_cocg(const Problem<S>&);
KRYLITH_FOR_ALL_SCALARS(INSTANTIATE)

}  // namespace krylith
