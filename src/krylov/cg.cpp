// Preconditioned conjugate gradients (Hestenes and Stiefel, 1952), for definite matrices of either sign.
// With xᵀy in place of xᴴy it is COCG (van der Vorst and Melissen, 1990), for complex symmetric ones.
// Several right-hand sides each have their own recurrence, and share the passes over the matrix and the messages.
#include "krylov/cg_kernels.hpp"
#include "krylov/drift_watch.hpp"
#include "krylov/methods.hpp"
#include "krylov/resident.hpp"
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
          count_(problem.right_hand_sides),
          a_(problem.a.template scaled<S>(nullptr)),
          r_(device_, rows_, count_),
          defers_((is_single<S> || count_ > 1) && problem.preconditioner == nullptr),
          directions_(device_, rows_, count_ * (defers_ ? deferred_steps + 1 : 1)),
          p_(directions_.part(0, count_)),
          q_(device_, rows_, count_),
          exact_(device_, is_single<S> ? rows_ : 0),
          scalars_(device_),
          lanczos_(device_),
          first_r_{r_.column(0), nullptr, 1, problem.preconditioner == nullptr},
          z_(first_r_.diagonal ? r_.block() : q_.block()) {  // q is free from the update of r to the next product
        a_->widen_to(count_);
        if (!first_r_.diagonal) problem.preconditioner->widen_to(count_);
        if (problem.scaling != nullptr && rows_ > 0) adopt_scaling(problem.scaling);
    }

    [[nodiscard]] double condition_estimate() const override { return squared(lanczos_.condition()); }

    /// The directions; a residual follows from its x. With several right-hand sides the scalars say which of them rest,
    /// since the direction of such a one is out of date.
    [[nodiscard]] int kept_vectors() const override { return count_; }
    void copy_kept_vector(int index, void* to) override {
        device_.run(rows_, Convert<S, T>{p_.column(index), static_cast<T*>(to)});
    }
    [[nodiscard]] std::vector<double> kept_scalars() const override {
        const Scalars<C> now = scalars_.get();
        return {now.resting, now.resting + (count_ > 1 ? count_ : 0)};
    }

private:
    /// In a long run of steps, x takes several directions at once. They are laid one after the other, and then back
    /// again, so that no copy is needed.
    struct Turn {
        int owed = -1;  ///< the steps before this one that x has yet to take, or -1 if it takes each at once
        bool forth = true;
    };

    /// Costs one halo exchange and two reductions, and never waits for the device.
    void step(Turn turn) {
        const Block<S> p = direction(turn, std::max(turn.owed, 0));
        apply_and_pair(*a_, p, scalars_->curvature);  // q = A p,  pᴴq
        collectives_.sum(scalars_->curvature, count_);
        for_each_moving([&](int j) {
            return UpdateResidual<S, C>{r(j), q_.column(j), scalars_.data(), j};
        });                               // r -= α q,  rᴴr
        precondition_unless_converged();  // z = M⁻¹ r,  rᴴz
        collectives_.sum(&scalars_->residual);
        update_direction(p, turn);  // x += α p,  p = z + β p
        device_.run(Conclude<C>{scalars_.data(), count_, progress_.data(), lanczos_.factor(), true, turn.owed});
        if (turn.owed + 1 == deferred_steps) take_owed_steps(turn);
    }

    [[nodiscard]] Block<S> direction(Turn turn, int place) const {
        return directions_.part((turn.forth ? place : deferred_steps - place) * count_, count_);
    }

    void update_direction(Block<S> p, Turn turn) {
        if (turn.owed < 0) {
            return for_each_moving([&](int j) {
                return UpdateDirection<S, C>{x(j), p.column(j), z_.column(j), scalars_.data(), j};
            });
        }
        const Block<S> next = direction(turn, turn.owed + 1);
        for_each_moving([&](int j) {
            return NextDirection<S, C>{p.column(j), next.column(j), z_.column(j), scalars_.data(), j};
        });
    }

    void take_owed_steps(Turn turn) {
        const Device::Unless even_if_stopped(device_, nullptr);
        using Kernels = Batched<TakeOwedSteps<S, C>>;
        const Index stride = direction(turn, 1).data - direction(turn, 0).data;
        device_.run(rows_, Kernels(count_, [&](int j) {
                        return typename Kernels::One{
                            {x(j), direction(turn, 0).column(j), stride, scalars_.data(), j}, nullptr, nullptr};
                    }));
        device_.zero(scalars_->owed, sizeof scalars_->owed);
    }

    /// q = B v, with this rank's part of the form of v and q.
    void apply_and_pair(Operator<S>& b, Block<S> v, C* forms) {
        if constexpr (is_complex<C>) {
            b.apply_to_each(v, q_.block(), nullptr);
            pair(v, q_.block(), forms);
        } else {
            b.apply_to_each(v, q_.block(), forms);
        }
    }

    void pair(Block<S> v, Block<S> w, C* forms) {
        using Forms = Batched<std::conditional_t<is_complex<C>, BilinearForm<S>, RealForm<S>>>;
        device_.run(rows_, Forms(count_, [&](int j) {
                        return typename Forms::One{{v.column(j), w.column(j)}, nullptr, forms + j};
                    }));
    }

    void precondition() { apply_and_pair(*problem_.preconditioner, r_.block(), scalars_->residual.general); }

    /// The last step needs no z. Several ranks would pay a reduction in every step to learn which one that is.
    void precondition_unless_converged() {
        if (first_r_.diagonal) return;
        if (context_.ranks().size() > 1) return precondition();
        const Device::Unless regardless(device_, nullptr);
        device_.run(ForeseeEnd<C>{scalars_.data(), count_, progress_.data()});
        const Device::Unless ending(device_, &scalars_->ending);
        precondition();
    }

    /// Runs a kernel for each right-hand side that has not converged.
    template <class Make>
    void for_each_moving(const Make& make) {
        using Kernel = InGroups<S, decltype(make(0))>;
        device_.run(Kernel::groups(rows_), Batched<Kernel>(count_, [&](int j) {
                        typename Batched<Kernel>::One one{{make(j), rows_}, scalars_->resting + j, nullptr};
                        if constexpr (SumKernel<Kernel>) one.result = scalars_->residual.own + j;
                        return one;
                    }));
    }

    [[nodiscard]] T* x(int j) const { return problem_.x + j * problem_.stride; }
    [[nodiscard]] Residual<S> r(int j) const {
        return {r_.column(j), first_r_.scaling, first_r_.constant, first_r_.diagonal};
    }

    void adopt_scaling(const T* scaling) {
        if (evaluate(device_, rows_, Varies<T>{scaling}) == 0) {
            device_.download(&first_r_.constant, scaling, sizeof(T));
        } else if constexpr (is_single<S>) {
            narrow_scaling_ = Buffer<S>(device_, rows_);
            device_.run(rows_, Convert<T, S>{scaling, narrow_scaling_.data()});
            first_r_.scaling = narrow_scaling_.data();
        } else {
            first_r_.scaling = scaling;
        }
    }

    /// r = b - A x, computed in double precision. A replacement keeps p, and so spares the preconditioner: pᴴr is rᴴz,
    /// and gives the best step along p for the new residual.
    void recompute_residual(bool replaces) {
        for (int j = 0; j < count_; ++j) {
            T* exact = exact_.data();
            if constexpr (!is_single<S>) exact = r_.column(j);
            problem_.a.residual(problem_.b + j * problem_.stride, x(j), exact, &scalars_->residual.own[j].norm);
            device_.run(rows_, AdoptResidual<S, C>{exact, r(j), replaces}, scalars_->residual.own + j);
        }
        if (!first_r_.diagonal) replaces ? pair(p_, r_.block(), scalars_->residual.general) : precondition();
        collectives_.sum(&scalars_->residual);
        device_.run(Conclude<C>{scalars_.data(), count_, progress_.data(), lanczos_.factor(), false});
    }

    void begin() override {
        replacements_.reset();
        drift_watch_ = {};
        earlier_x_.copy_from(x(0));
        if (!nested_) lanczos_.restart();
        device_.zero(scalars_->resting, sizeof scalars_->resting);
        recompute_residual(false);
        for (int j = 0; j < count_; ++j) device_.copy(p_.column(j), z_.column(j), rows_ * sizeof(S));
    }

    void take_up(const KeptVector& vector, std::span<const double> resting) override {
        begin();
        for (int j = 0; j < count_; ++j) {
            if (count_ == 1 || resting[j] == 0)
                device_.run(rows_, Convert<T, S>{static_cast<const T*>(vector(j)), p_.column(j)});
        }
    }

    void enqueue(Index steps) override {
        if constexpr (std::same_as<S, double>) {
            const Resident kept{x(0), p_.data, q_.column(0), r(0), scalars_.data(), lanczos_.factor()};
            const bool plain = count_ == 1 && problem_.preconditioner == nullptr && !nested_;
            if (plain && take_resident_steps(*a_, kept, progress_.data(), steps)) return;
        }
        if (is_single<S> && replacements_.due(state())) recompute_residual(true);
        static_assert(steps_in_graph % (2 * deferred_steps) == 0);
        const Index deferred = defers_ ? steps / steps_in_graph * steps_in_graph : 0;
        int number = 0;
        repeat(deferred, problem_.capturable(), [&] {
            step({number % deferred_steps, number / deferred_steps % 2 == 0});
            ++number;
        });
        repeat(steps - deferred, problem_.capturable(), [this] { step({}); });
    }

    void review(Progress& state) override {
        if constexpr (is_single<S>) {
            state.stop_if(drift_watch_.diverges(state.residual), imprecise);
            if (!is_complex<C> && state.stop == running && drift_watch_.due(state))
                state.stop = drift_watch_.judge(drift(), state);
        }
    }

    /// By how much the matrix in single precision misjudges the energy of the latest change to x. Waits.
    double drift() requires is_single<S> {
        const auto one = [this]<class V>(V* vector) { return Block<V>{vector, rows_, 1, 0}; };
        device_.run(rows_, TakeChange<S>{x(0), earlier_x_.data(), q_.column(0)});
        a_->apply_to_each(q_.part(0, 1), one(reinterpret_cast<S*>(exact_.data())), energies_.data());
        problem_.a.apply_to_each(one(earlier_x_.data()), one(exact_.data()), energies_.data() + max_batch);
        earlier_x_.copy_from(x(0));
        const std::vector<double> both = energies_.download();
        return std::abs(context_.ranks().sum(both[0]) / context_.ranks().sum(both[max_batch]) - 1);
    }

    Problem<S> problem_;
    Index rows_;
    int count_;
    std::shared_ptr<Operator<S>> a_;
    Vectors<S> r_;
    bool defers_;  ///< where the passes over x weigh enough to repay the memory
    Vectors<S> directions_;
    Block<S> p_;  ///< the first of them, between runs of deferred steps
    Vectors<S> q_;
    Buffer<S> narrow_scaling_;
    Buffer<T> exact_;
    Cell<Scalars<C>> scalars_;
    LanczosRecord lanczos_;
    Residual<S> first_r_;
    Block<S> z_;
    ReplacementSchedule replacements_{10};
    DriftWatch drift_watch_;
    Buffer<T> earlier_x_{device_, is_single<S> ? rows_ : 0};
    Buffer<double> energies_ = Buffer<double>::zeros(device_, Index{2} * max_batch);
};

StepWork work(const MethodSpec& spec, double /*ghost_share*/) {
    if (spec.pipelined) return {14, 10, 2, 1, 7, 1, 1, true};
    const double vectors = spec.mixed ? 9 : 3;
    return {spec.mixed ? 9.0 : 7.0, 6, 3, 2, vectors, 1, 1, false, spec.mixed ? 0.5 : 2};
}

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

const MethodType& cg_method() {
    static const MethodType type{.name = "cg",
                                 .needs = MethodType::Needs::hermitian,
                                 .single = MethodType::Single::where_it_pays,
                                 .has_pipelined_form = true,
                                 .batched = true,
                                 .galerkin = true,
                                 .work = cg::work,
                                 .factories = MethodType::in_either_precision(
                                     []<Scalar S>(const Problem<S>& problem, const MethodSpec& spec, Spectrum&) {
                                         if constexpr (!is_single<S>) {
                                             if (spec.pipelined) return make_pipelined_cg(problem);
                                         }
                                         return make_cg(problem);
                                     })};
    return type;
}

const MethodType& cocg_method() {
    static const MethodType type{
        .name = "cocg",
        .needs = MethodType::Needs::symmetric,
        .single = MethodType::Single::if_named,
        .batched = true,
        .galerkin = true,
        .work = cg::work,
        .factories = MethodType::in_either_precision(
            [](const auto& problem, const MethodSpec&, Spectrum&) { return make_cocg(problem); })};
    return type;
}

#define INSTANTIATE(S)                                           \
    template std::unique_ptr<Method> make_cg(const Problem<S>&); \
    template std::unique_ptr<Method> make_cocg(const Problem<S>&);
KRYLITH_FOR_ALL_SCALARS(INSTANTIATE)

}  // namespace krylith
